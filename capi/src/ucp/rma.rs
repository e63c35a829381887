//! Put and get.

use std::ffi::c_void;

use rucx_ucp::Status;
use rucx_ucp::raw::RemoteKey;

use super::datatype::Buffer;
use super::operation::{self, Operation, on_sent};
use super::worker::Worker;
use super::{endpoint, logged, memory};
use crate::abi::*;

/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn put(ep: ucp_ep_h, buffer: Buffer, address: u64, rkey: ucp_rkey_h, operation: Operation) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let worker = endpoint.worker();
        let key = match memory::key(rkey) {
            Ok(key) => key,
            // Nothing to move needs no key.
            Err(_) if buffer.count == 0 => return status_ptr(Status::OK),
            Err(error) => return status_ptr(logged(error)),
        };
        let general = || {
            operation.run(worker, |request| {
                buffer
                    .source()
                    .map_or_else(logged, |source| endpoint.put(source, address, key, operation.immediate, request))
            })
        };
        worker.serialized(
            #[inline(always)]
            || {
                let bytes = buffer.contiguous().filter(|_| !operation.always_request);
                match bytes.map_or(
                    Ok(false),
                    #[inline(always)]
                    |bytes| endpoint.put_short(bytes.as_ref(), address, key),
                ) {
                    Ok(true) => status_ptr(Status::OK),

                    Ok(false) => general(),
                    Err(status) => status_ptr(status),
                }
            },
        )
    }
}

/// # Safety
/// UCX's rules.
unsafe fn get(ep: ucp_ep_h, buffer: Buffer, address: u64, rkey: ucp_rkey_h, operation: Operation) -> ucs_status_ptr_t {
    if buffer.count == 0 && rkey.is_null() {
        return status_ptr(Status::OK);
    } else if operation.immediate {
        return status_ptr(Status::NO_RESOURCE);
    }
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let start = |request| {
            memory::key(rkey)
                .and_then(|key| Ok(endpoint.get(buffer.sink()?, address, key, request)))
                .unwrap_or_else(logged)
        };
        endpoint.worker().serialized(|| operation.run(endpoint.worker(), start))
    }
}

/// Lets an operation go on with nobody watching its request.
///
/// # Safety
/// `started` is what an operation without a callback has just returned.
unsafe fn implicit(started: ucs_status_ptr_t) -> Status {
    match ptr_status(started) {
        // SAFETY: the caller's promise.
        Status::IN_PROGRESS => unsafe { super::request::give_back(started, false) },
        status => status,
    }
}

/// Writes to a peer's memory. It completes when the buffer may be reused, and a flush waits for its effect.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_put_nbx(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = Buffer::with_param(buffer, count, param)
            .contiguous()
            .filter(|_| (*param).op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL == 0);
        match bytes.zip(rkey.cast::<RemoteKey>().as_ref()) {
            Some((bytes, key)) if endpoint::from_handle(ep).put_tiny(bytes.as_ref(), remote_addr, key) => {
                status_ptr(Status::OK)
            }
            _ => put_with_param(ep, buffer, count, remote_addr, rkey, param),
        }
    }
}

/// Its arguments are the export's, so that can jump here.
///
/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe extern "C" fn put_with_param(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    address: u64,
    rkey: ucp_rkey_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { put(ep, Buffer::with_param(buffer, count, param), address, rkey, Operation::from_param(param, on_sent)) }
}

/// The older form of `ucp_put_nbx`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_put_nb(
    ep: ucp_ep_h,
    buffer: *const c_void,
    length: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    cb: ucp_send_callback_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { put(ep, Buffer::bytes(buffer, length), remote_addr, rkey, Operation::from_callback(cb)) }
}

/// A put without a request. If it returns `UCS_INPROGRESS`, a flush completes it.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_put_nbi(
    ep: ucp_ep_h,
    buffer: *const c_void,
    length: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { implicit(ucp_put_nb(ep, buffer, length, remote_addr, rkey, None)) }
}

/// A put that waits for its completion.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_put(
    ep: ucp_ep_h,
    buffer: *const c_void,
    length: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        operation::wait(endpoint::from_handle(ep).worker(), ucp_put_nb(ep, buffer, length, remote_addr, rkey, None))
    }
}

/// Reads a peer's memory.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_get_nbx(
    ep: ucp_ep_h,
    buffer: *mut c_void,
    count: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        get(ep, Buffer::with_param(buffer, count, param), remote_addr, rkey, Operation::from_param(param, on_sent))
    }
}

/// The older form of `ucp_get_nbx`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_get_nb(
    ep: ucp_ep_h,
    buffer: *mut c_void,
    length: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
    cb: ucp_send_callback_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { get(ep, Buffer::bytes(buffer, length), remote_addr, rkey, Operation::from_callback(cb)) }
}

/// A get without a request. If it returns `UCS_INPROGRESS`, a flush completes it.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_get_nbi(
    ep: ucp_ep_h,
    buffer: *mut c_void,
    length: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { implicit(ucp_get_nb(ep, buffer, length, remote_addr, rkey, None)) }
}

/// A get that waits for its completion.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_get(
    ep: ucp_ep_h,
    buffer: *mut c_void,
    length: usize,
    remote_addr: u64,
    rkey: ucp_rkey_h,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        operation::wait(endpoint::from_handle(ep).worker(), ucp_get_nb(ep, buffer, length, remote_addr, rkey, None))
    }
}

/// Orders later puts and atomics after earlier ones to the same peer.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_fence(worker: ucp_worker_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { Worker::from_handle(worker) }.core.fence();
    Status::OK
}
