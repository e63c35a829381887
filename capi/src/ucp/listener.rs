//! Listeners and the clients that wait at them.

use std::net::SocketAddr;
use std::rc::Rc;

use libc::sockaddr_storage;
use rucx_ucp::raw::{self, ListenerHandler, Visitor};
use rucx_ucp::{Result, Status};
use socket2::{SockAddr, SockAddrStorage};

use super::worker::Worker;
use super::{endpoint, invalid, logged, status_of};
use crate::abi::*;

/// What a `ucp_listener_h` points to.
struct Listener {
    core: raw::Listener,
    worker: ucp_worker_h,
}

/// # Safety
/// `address` is null, or points to as many bytes as it says.
pub unsafe fn from_c(address: ucs_sock_addr_t) -> Result<SocketAddr> {
    let (mut storage, len) = (SockAddrStorage::zeroed(), address.addrlen.min(size_of::<sockaddr_storage>() as _));
    // SAFETY: the caller's promise. The copy fits, and the rest of the storage is zero, which suits any family.
    let parsed = (!address.addr.is_null()).then(|| unsafe {
        std::ptr::from_mut(&mut storage).cast::<u8>().copy_from(address.addr.cast(), len as usize);
        SockAddr::new(storage, len).as_socket()
    });
    parsed.flatten().ok_or_else(|| invalid("the socket address is not one of IPv4 or IPv6"))
}

pub fn to_c(address: SocketAddr) -> sockaddr_storage {
    // SAFETY: that is what the storage is.
    unsafe { *SockAddr::from(address).as_storage().view_as() }
}

/// # Safety
/// UCX's rules.
unsafe fn create(handle: ucp_worker_h, params: *const ucp_listener_params_t) -> Result<Listener> {
    // SAFETY: the caller's promise.
    let (worker, address, on_request, on_accept) = unsafe {
        (
            &Worker::from_handle(handle).core,
            field!(params.sockaddr if UCP_LISTENER_PARAM_FIELD_SOCK_ADDR).map(|address| from_c(address)),
            field!(params.conn_handler if UCP_LISTENER_PARAM_FIELD_CONN_HANDLER).and_then(|it| Some((it.cb?, it.arg))),
            field!(params.accept_handler if UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER)
                .and_then(|it| Some((it.cb?, it.arg))),
        )
    };
    let address = address.ok_or_else(|| invalid("ucp_listener_create needs UCP_LISTENER_PARAM_FIELD_SOCK_ADDR"))??;
    // SAFETY: each handler is called as UCX would, and a worker stays in its box.
    let handler: ListenerHandler = unsafe {
        match (on_request, on_accept) {
            (Some((call, arg)), None) => Rc::new(move |_, visitor| call(Box::into_raw(Box::new(visitor)).cast(), arg)),
            (None, Some((call, arg))) => Rc::new(move |worker, visitor| match worker.accept(visitor) {
                Ok(accepted) => call(endpoint::handle(&accepted), arg),
                Err(error) => _ = logged(error),
            }),
            _ => return Err(invalid("a listener needs either a conn_handler or an accept_handler")),
        }
    };
    Ok(Listener { core: worker.serialized(|| worker.listen(address, handler))?, worker: handle })
}

/// Starts to wait for clients.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_listener_create(
    worker: ucp_worker_h,
    params: *const ucp_listener_params_t,
    listener_p: *mut ucp_listener_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        status_of(create(worker, params).map(|listener| listener_p.write(Box::into_raw(Box::new(listener)).cast())))
    }
}

/// Stops waiting for clients.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_listener_destroy(listener: ucp_listener_h) {
    // SAFETY: the caller's promise.
    unsafe {
        let Listener { core, worker } = *Box::from_raw(listener.cast());
        let worker = &Worker::from_handle(worker).core;
        worker.serialized(|| worker.stop_listening(core));
    }
}

/// Reports facts about a listener.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_listener_query(listener: ucp_listener_h, attr: *mut ucp_listener_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        report!(attr { sockaddr if UCP_LISTENER_ATTR_FIELD_SOCKADDR => to_c((*listener.cast::<Listener>()).core.address), });
        Status::OK
    }
}

/// Turns a client away.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_listener_reject(
    listener: ucp_listener_h,
    conn_request: ucp_conn_request_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let _ = listener;
        drop(Box::from_raw(conn_request.cast::<Visitor>()));
        Status::OK
    }
}

/// Reports facts about a waiting client.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_conn_request_query(
    conn_request: ucp_conn_request_h,
    attr: *mut ucp_conn_request_attr_t,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let client = &(*conn_request.cast::<Visitor>()).client;
        report!(attr {
            client_address if UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR => to_c(client.remote),
            client_id if UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID => client.client_id,
        });
        Status::OK
    }
}
