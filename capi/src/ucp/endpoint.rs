//! Endpoints.

use std::ffi::c_uint;
use std::mem::offset_of;
use std::rc::Rc;

use libc::FILE;
use rucx_ucp::raw::{Endpoint, ErrorHandler};
use rucx_ucp::{Error, Result, Status};

use super::context::Context;
use super::operation::{self, Operation, on_sent};
use super::worker::{Worker, unpack_address};
use super::{invalid, listener, logged, status_of, text};
use crate::abi::*;

/// # Safety
/// The handle is live.
#[inline(always)]
pub unsafe fn from_handle<'a>(ep: ucp_ep_h) -> &'a Endpoint {
    // SAFETY: the caller's promise.
    unsafe { &*ep.cast() }
}

/// The worker keeps the endpoint alive until it is closed.
pub fn handle(endpoint: &Rc<Endpoint>) -> ucp_ep_h {
    endpoint.pin();
    Rc::as_ptr(endpoint).cast_mut().cast()
}

/// Applies what can be changed after creation.
///
/// # Safety
/// UCX's rules.
unsafe fn configure(ep: ucp_ep_h, params: *const ucp_ep_params_t) {
    // SAFETY: the caller's promise.
    let (endpoint, mode, handler, user_data, name) = unsafe {
        (
            from_handle(ep),
            field!(params.err_mode if UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE).unwrap_or(UCP_ERR_HANDLING_MODE_NONE),
            field!(params.err_handler if UCP_EP_PARAM_FIELD_ERR_HANDLER),
            field!(params.user_data if UCP_EP_PARAM_FIELD_USER_DATA),
            field!(params.name if UCP_EP_PARAM_FIELD_NAME).and_then(|name| text::from_c(name)),
        )
    };
    // As in UCX, the user data and the handler's argument are one value.
    user_data.or(handler.map(|handler| handler.arg)).inspect(|&data| endpoint.user_data.set(data));
    name.map(|name| endpoint.name.replace(name.into()));
    let handler = handler.and_then(|handler| handler.cb).map(|call| -> ErrorHandler {
        // SAFETY: the handler is called as UCX would, while its endpoint lives.
        Box::new(move |endpoint, error| unsafe { call(endpoint.user_data.get(), ep, error.status) })
    });
    if handler.is_some() || (mode != UCP_ERR_HANDLING_MODE_NONE && !endpoint.handles_errors()) {
        endpoint.handle_errors(handler);
    }
}

/// # Safety
/// UCX's rules.
unsafe fn create(worker: &Worker, params: *const ucp_ep_params_t) -> Result<ucp_ep_h> {
    // SAFETY: the caller's promise, and a worker stays in its box.
    unsafe {
        let endpoint = if let Some(server) = field!(params.sockaddr if UCP_EP_PARAM_FIELD_SOCK_ADDR) {
            let from =
                field!(params.local_sockaddr if UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR).map(|from| listener::from_c(from));
            let flags = field!(params.flags if UCP_EP_PARAM_FIELD_FLAGS).unwrap_or(0);
            let client_id = if flags & UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID != 0 { worker.client_id } else { 0 };
            worker.core.visit(listener::from_c(server)?, from.transpose()?, client_id)
        } else if let Some(visitor) = field!(params.conn_request if UCP_EP_PARAM_FIELD_CONN_REQUEST) {
            worker.core.accept(*Box::from_raw(visitor.cast()))
        } else if let Some(address) = field!(params.address if UCP_EP_PARAM_FIELD_REMOTE_ADDRESS) {
            worker.core.connect(unpack_address(address)?)
        } else {
            Err(invalid("ucp_ep_create needs a worker's address, a socket address or a connection request"))
        };
        let ep = handle(&endpoint?);
        configure(ep, params);
        Ok(ep)
    }
}

/// Creates an endpoint, which can be used at once.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_create(
    worker: ucp_worker_h,
    params: *const ucp_ep_params_t,
    ep_p: *mut ucp_ep_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let worker = Worker::from_handle(worker);
        status_of(worker.core.serialized(|| create(worker, params)).map(|ep| ep_p.write(ep)))
    }
}

/// Changes an endpoint's error handler or user data.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_modify_nb(ep: ucp_ep_h, params: *const ucp_ep_params_t) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        if (*params).field_mask & (UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_SOCK_ADDR) != 0 {
            return status_ptr(logged(invalid("an endpoint's peer cannot be changed; create another endpoint")));
        }
        from_handle(ep).worker().serialized(|| configure(ep, params));
    }
    status_ptr(Status::OK)
}

/// Reports facts about an endpoint.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_query(ep: ucp_ep_h, attr: *mut ucp_ep_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise. Of the first entry, only what its stated size covers is written.
    unsafe {
        let endpoint = from_handle(ep);
        let worker = Worker::around(endpoint.worker());
        worker.core.serialized(|| {
            report!(attr {
                name if UCP_EP_ATTR_FIELD_NAME => text::entity_name(&endpoint.name.borrow()),
                user_data if UCP_EP_ATTR_FIELD_USER_DATA => endpoint.user_data.get(),
            });
            if let Some(list) =
                field!(attr.transports if UCP_EP_ATTR_FIELD_TRANSPORTS).filter(|list| list.num_entries > 0)
            {
                let [transport, device] = &Context::from_handle(worker.context).resource_names[endpoint.resource()];
                let entry = ucp_transport_entry_t { transport_name: transport.as_ptr(), device_name: device.as_ptr() };
                let step = offset_of!(ucp_transport_entry_t, device_name);
                let len = list.entry_size.min(size_of_val(&entry)) / step * step;
                list.entries.cast::<u8>().copy_from_nonoverlapping((&raw const entry).cast(), len);
                (*attr).transports.num_entries = endpoint.has_peer().into();
            }
            let Some((local, remote)) = endpoint.sockets() else {
                let wanted =
                    (*attr).field_mask & (UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR) != 0;
                return if wanted { Status::NOT_CONNECTED } else { Status::OK };
            };
            report!(attr {
                local_sockaddr if UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR => listener::to_c(local),
                remote_sockaddr if UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR => listener::to_c(remote),
            });
            Status::OK
        })
    }
}

/// Estimates how long a transfer would take, from nominal figures for the endpoint's transport.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_evaluate_perf(
    ep: ucp_ep_h,
    param: *const ucp_ep_evaluate_perf_param_t,
    attr: *mut ucp_ep_evaluate_perf_attr_t,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(len) = field!(param.message_size if UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE) else {
            return logged(invalid("ucp_ep_evaluate_perf needs UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE"));
        };
        let endpoint = from_handle(ep);
        let worker = Worker::around(endpoint.worker());
        let resource =
            &Context::from_handle(worker.context).core.resources()[worker.core.serialized(|| endpoint.resource())];
        report!(attr {
            estimated_time if UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME => resource.nominal_time(len).as_secs_f64(),
        });
    }
    Status::OK
}

/// Describes an endpoint.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_print_info(ep: ucp_ep_h, stream: *mut FILE) {
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = from_handle(ep);
        let worker = Worker::around(endpoint.worker());
        let (peer, resource) = worker.core.serialized(|| (endpoint.peer(), endpoint.resource()));
        let rucx_ucp::Resource { transport, device, .. } =
            &Context::from_handle(worker.context).core.resources()[resource];
        text::print(
            stream,
            &format!("#\n# UCP endpoint (rucx)\n#\n#     peer: {peer}\n#  lane[0]: {transport}/{device}\n#\n"),
        );
    }
}

/// # Safety
/// UCX's rules.
unsafe fn close(ep: ucp_ep_h, force: bool, operation: Operation) -> ucs_status_ptr_t {
    // SAFETY: the handle is a pointer from an `Rc` that the worker holds, and the worker outlives its endpoints.
    unsafe {
        let worker = from_handle(ep).worker();
        worker.serialized(|| {
            Rc::increment_strong_count(ep.cast::<Endpoint>());
            let endpoint = Rc::from_raw(ep.cast::<Endpoint>());
            if endpoint.is_closed() {
                return status_ptr(logged(Error::new(Status::NOT_CONNECTED, "an endpoint was closed twice")));
            } else if force && !endpoint.handles_errors() {
                return status_ptr(logged(invalid(
                    "only an endpoint with UCP_ERR_HANDLING_MODE_PEER can be closed by force",
                )));
            }
            operation.run(worker, |request| if force { endpoint.abort() } else { endpoint.close(request) })
        })
    }
}

/// Closes an endpoint, after a flush unless forced.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_close_nbx(ep: ucp_ep_h, param: *const ucp_request_param_t) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let flags = field!(param.flags if (*param).op_attr_mask, UCP_OP_ATTR_FIELD_FLAGS).unwrap_or(0);
        close(ep, flags & UCP_EP_CLOSE_FLAG_FORCE != 0, Operation::from_param(param, on_sent))
    }
}

/// The older form of `ucp_ep_close_nbx`, with a `ucp_ep_close_mode`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_close_nb(ep: ucp_ep_h, mode: c_uint) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { close(ep, mode == UCP_EP_CLOSE_MODE_FORCE, Operation::default()) }
}

/// Flushes and closes an endpoint.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_disconnect_nb(ep: ucp_ep_h) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { close(ep, false, Operation::default()) }
}

/// Flushes and closes an endpoint, and waits.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_destroy(ep: ucp_ep_h) {
    // SAFETY: the caller's promise.
    unsafe { operation::wait(from_handle(ep).worker(), ucp_disconnect_nb(ep)) };
}
