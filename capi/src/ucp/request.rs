//! Calls on requests.

use std::ffi::{c_int, c_void};

use rucx_ucp::Status;
use rucx_ucp::raw::{self, Request};

use super::worker::Worker;
use super::{invalid, logged};
use crate::abi::*;

/// Room for any text that `ucp_request_query` gives.
pub const MAX_DESCRIPTION: usize = 128;

/// How an operation stands: `UCS_INPROGRESS` until it ends.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_check_status(request: *mut c_void) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { Request::from_handle(request) }.status()
}

/// Non-zero once an operation has ended.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_is_completed(request: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    (unsafe { Request::from_handle(request) }.status() != Status::IN_PROGRESS).into()
}

/// How an operation stands, with the message if it was a tag receive.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_test(request: *mut c_void, info: *mut ucp_tag_recv_info_t) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let request = Request::from_handle(request);
        let status = request.status();
        if status != Status::IN_PROGRESS && !info.is_null() && request.is_receive() {
            info.write(request.info().into());
        }
        status
    }
}

/// How a tag receive stands, with its message once it has ended.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_recv_request_test(
    request: *mut c_void,
    info: *mut ucp_tag_recv_info_t,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { ucp_request_test(request, info) }
}

/// Reports facts about a request.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_query(request: *mut c_void, attr: *mut ucp_request_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise, and the text is cut to the size given.
    unsafe {
        let status = Request::from_handle(request).status();
        report!(attr {
            status if UCP_REQUEST_ATTR_FIELD_STATUS => status,
            mem_type if UCP_REQUEST_ATTR_FIELD_MEM_TYPE => UCS_MEMORY_TYPE_HOST,
        });
        let Some(to) = field!(attr.debug_string if UCP_REQUEST_ATTR_FIELD_INFO_STRING) else { return Status::OK };
        let Some(size @ 1..) = field!(attr.debug_string_size if UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE) else {
            return logged(invalid("UCP_REQUEST_ATTR_FIELD_INFO_STRING needs UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE"));
        };
        let text = format!("rucx request {request:p}: {status}");
        let len = text.len().min(size - 1);
        to.copy_from_nonoverlapping(text.as_ptr().cast(), len);
        to.add(len).write(0);
    }
    Status::OK
}

/// Always returns NULL, as UCX specifies. A caller's own request is any memory of the size that the context reports.
#[unsafe(no_mangle)]
pub extern "C" fn ucp_request_alloc(worker: ucp_worker_h) -> *mut c_void {
    let _ = worker;
    std::ptr::null_mut()
}

/// Cancels a tag receive that has not matched, or a stream receive that has got nothing yet.
/// A tagged send ends as cancelled if no receive or probe has seen its message, and else as usual.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_cancel(worker: ucp_worker_h, request: *mut c_void) {
    // SAFETY: the caller's promise.
    let (worker, request) = unsafe { (&Worker::from_handle(worker).core, Request::from_handle(request)) };
    worker.serialized(|| if request.is_receive() { worker.cancel(request) } else { worker.withdraw_promptly(request) });
}

/// # Safety
/// UCX's rules.
#[inline(always)]
pub unsafe fn give_back(request: *mut c_void, keep_callback: bool) -> Status {
    // SAFETY: the caller's promise. A caller's own request has no worker, and nothing to give back.
    unsafe {
        let request = Request::from_handle(request);
        let Some(worker) = request.worker().as_ref() else { return request.status() };
        if worker.is_shared() {
            give_back_locked(worker, request, keep_callback)
        } else {
            worker.free(request, keep_callback)
        }
    }
}

/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe fn give_back_locked(worker: &raw::Worker, request: Request, keep_callback: bool) -> Status {
    // SAFETY: the caller's promise.
    worker.serialized(|| unsafe { worker.free(request, keep_callback) })
}

/// Gives a request back. Its operation goes on, without the callback.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_free(request: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { give_back(request, false) };
}

/// Gives a request back. Its operation goes on, with the callback.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_request_release(request: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe { give_back(request, true) };
}
