//! Flushing an endpoint or a worker.

use std::ffi::c_uint;

use super::endpoint;
use super::operation::{self, Operation, on_sent};
use super::worker::Worker;
use crate::abi::*;

/// # Safety
/// UCX's rules.
unsafe fn flush_endpoint(ep: ucp_ep_h, operation: Operation) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let worker = endpoint.worker();
        worker.serialized(|| operation.run(worker, |request| endpoint.flush(request)))
    }
}

/// # Safety
/// UCX's rules.
unsafe fn flush_worker(worker: ucp_worker_h, operation: Operation) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let worker = &Worker::from_handle(worker).core;
        worker.serialized(|| operation.run(worker, |request| worker.flush(request)))
    }
}

/// Completes when what was sent on the endpoint no longer depends on this process. Sends that wait for their receive
/// are not waited for.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_flush_nbx(ep: ucp_ep_h, param: *const ucp_request_param_t) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { flush_endpoint(ep, Operation::from_param(param, on_sent)) }
}

/// The older form of `ucp_ep_flush_nbx`. No flags are defined.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_flush_nb(ep: ucp_ep_h, flags: c_uint, cb: ucp_send_callback_t) -> ucs_status_ptr_t {
    let _ = flags;
    // SAFETY: the caller's promise.
    unsafe { flush_endpoint(ep, Operation::from_callback(cb)) }
}

/// Flushes an endpoint and waits.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_ep_flush(ep: ucp_ep_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { operation::wait(endpoint::from_handle(ep).worker(), flush_endpoint(ep, Operation::default())) }
}

/// Flushes all of a worker's endpoints.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_flush_nbx(
    worker: ucp_worker_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { flush_worker(worker, Operation::from_param(param, on_sent)) }
}

/// The older form of `ucp_worker_flush_nbx`. No flags are defined.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_flush_nb(
    worker: ucp_worker_h,
    flags: c_uint,
    cb: ucp_send_callback_t,
) -> ucs_status_ptr_t {
    let _ = flags;
    // SAFETY: the caller's promise.
    unsafe { flush_worker(worker, Operation::from_callback(cb)) }
}

/// Flushes a worker and waits.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_flush(worker: ucp_worker_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { operation::wait(&Worker::from_handle(worker).core, flush_worker(worker, Operation::default())) }
}
