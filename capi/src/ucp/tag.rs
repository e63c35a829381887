//! Tagged messages. Each common case is inlined into its exports, and the rest is one call away.

use std::ffi::{c_int, c_void};
use std::ptr;

use rucx_ucp::Status;
use rucx_ucp::raw::{self, Completion, Endpoint, Message, Pattern, Request, SendMode, Sink, TagInfo};

use super::datatype::Buffer;
use super::operation::{Operation, function, on_sent};
use super::worker::Worker;
use super::{endpoint, logged};
use crate::abi::*;

impl From<TagInfo> for ucp_tag_recv_info_t {
    #[inline(always)]
    fn from(TagInfo { tag, len }: TagInfo) -> Self {
        Self { sender_tag: tag, length: len }
    }
}

unsafe fn on_received(done: &Completion) {
    let info = done.info.into();
    // SAFETY: this trampoline is only paired with such callbacks.
    unsafe {
        function::<ucp_tag_recv_nbx_callback_t>(done)
            .inspect(|call| call(done.handle, done.status, &info, done.data[1]))
    };
}

unsafe fn on_received_old(done: &Completion) {
    let mut info = done.info.into();
    // SAFETY: this trampoline is only paired with such callbacks.
    unsafe { function::<ucp_tag_recv_callback_t>(done).inspect(|call| call(done.handle, done.status, &mut info)) };
}

/// The older receives always return a request.
#[inline(always)]
fn old_receive(cb: ucp_tag_recv_callback_t) -> Operation {
    Operation {
        always_request: true,
        ..Operation::with_function(cb.map(|function| function as *mut c_void), on_received_old)
    }
}

/// Sends a message if it is of the commonest kind.
///
/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn sent_at_once(endpoint: &Endpoint, buffer: Buffer, tag: ucp_tag_t) -> bool {
    // SAFETY: the caller's promise.
    buffer.contiguous().is_some_and(|bytes| endpoint.send_tiny(tag, unsafe { bytes.as_ref() }))
}

/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe fn send(
    endpoint: &Endpoint,
    buffer: Buffer,
    tag: ucp_tag_t,
    mode: SendMode,
    operation: Operation,
) -> ucs_status_ptr_t {
    let worker = endpoint.worker();
    let mode = match (mode, operation.immediate) {
        (SendMode::Synchronous, true) => return status_ptr(Status::NO_RESOURCE),
        (_, true) => SendMode::Immediate,
        (mode, false) => mode,
    };
    // SAFETY: the caller's promise.
    worker.serialized(|| unsafe {
        let short = buffer.contiguous().filter(|_| mode != SendMode::Synchronous && !operation.always_request);
        if short.is_some_and(|bytes| endpoint.send_short(tag, bytes.as_ref())) {
            return status_ptr(Status::OK);
        }
        operation.run(worker, |request| {
            buffer.source().map_or_else(logged, |source| endpoint.send(tag, source, mode, request))
        })
    })
}

/// Sends a tagged message.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_send_nbx(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    tag: ucp_tag_t,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let described = Buffer::with_param(buffer, count, param);
        if (*param).op_attr_mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL == 0
            && sent_at_once(endpoint::from_handle(ep), described, tag)
        {
            return status_ptr(Status::OK);
        }
        send_with_param(ep, buffer, count, tag, param)
    }
}

/// Its arguments are the export's, so that can jump here.
///
/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe extern "C" fn send_with_param(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    tag: ucp_tag_t,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (buffer, operation) = (Buffer::with_param(buffer, count, param), Operation::from_param(param, on_sent));
        send(endpoint::from_handle(ep), buffer, tag, SendMode::Standard, operation)
    }
}

/// The older form of `ucp_tag_send_nbx`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_send_nb(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    datatype: ucp_datatype_t,
    tag: ucp_tag_t,
    cb: ucp_send_callback_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (endpoint, buffer) = (endpoint::from_handle(ep), Buffer { start: buffer.cast_mut(), count, datatype });
        if sent_at_once(endpoint, buffer, tag) {
            return status_ptr(Status::OK);
        }
        send(endpoint, buffer, tag, SendMode::Standard, Operation::from_callback(cb))
    }
}

/// Sends a tagged message on the caller's own request.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_send_nbr(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    datatype: ucp_datatype_t,
    tag: ucp_tag_t,
    request: *mut c_void,
) -> ucs_status_t {
    let buffer = Buffer { start: buffer.cast_mut(), count, datatype };
    let operation = Operation { own_request: Some(request), ..Operation::default() };
    // SAFETY: the caller's promise.
    ptr_status(unsafe { send(endpoint::from_handle(ep), buffer, tag, SendMode::Standard, operation) })
}

/// Sends a tagged message, and completes only once a receive has matched it.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_send_sync_nbx(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    tag: ucp_tag_t,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (buffer, operation) = (Buffer::with_param(buffer, count, param), Operation::from_param(param, on_sent));
        send(endpoint::from_handle(ep), buffer, tag, SendMode::Synchronous, operation)
    }
}

/// The older form of `ucp_tag_send_sync_nbx`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_send_sync_nb(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    datatype: ucp_datatype_t,
    tag: ucp_tag_t,
    cb: ucp_send_callback_t,
) -> ucs_status_ptr_t {
    let buffer = Buffer { start: buffer.cast_mut(), count, datatype };
    // SAFETY: the caller's promise.
    unsafe { send(endpoint::from_handle(ep), buffer, tag, SendMode::Synchronous, Operation::from_callback(cb)) }
}

/// Starts a receive into `sink`. If it succeeds at once and `info` is not null, the message is described there.
///
/// # Safety
/// UCX's rules, and the worker is serialized.
#[inline(always)]
unsafe fn start_receive(
    worker: &raw::Worker,
    operation: Operation,
    info: Option<*mut ucp_tag_recv_info_t>,
    start: impl FnOnce(Request) -> Status,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        operation.run(
            worker,
            #[inline(always)]
            |request| {
                let status = start(request);
                if status != Status::IN_PROGRESS && !operation.always_request {
                    info.inspect(|info| info.write(request.info().into()));
                }
                status
            },
        )
    }
}

/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn info_of(param: *const ucp_request_param_t) -> Option<*mut ucp_tag_recv_info_t> {
    // SAFETY: the caller's promise.
    unsafe { field!(param.recv_info.tag_info if (*param).op_attr_mask, UCP_OP_ATTR_FIELD_RECV_INFO) }
}

/// Posts a receive if there is no more to it than that.
///
/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn posted_at_once(
    worker: ucp_worker_h,
    buffer: Buffer,
    pattern: Pattern,
    operation: Operation,
) -> Option<ucs_status_ptr_t> {
    let bytes = buffer.contiguous().filter(|_| !operation.immediate)?;
    // SAFETY: the caller's promise.
    unsafe { Worker::from_handle(worker).core.post_receive(pattern, bytes, operation.own_request, operation.callback) }
        .map(Request::handle)
}

/// # Safety
/// UCX's rules.
#[inline(always)]
unsafe fn receive(
    worker: ucp_worker_h,
    buffer: Buffer,
    pattern: Pattern,
    operation: Operation,
    info: Option<*mut ucp_tag_recv_info_t>,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    let worker = &unsafe { Worker::from_handle(worker) }.core;
    // SAFETY: the caller's promise.
    worker.serialized(|| unsafe {
        start_receive(worker, operation, info, |request| match buffer.sink() {
            Ok(Sink::Pieces(_)) if operation.immediate => Status::NO_RESOURCE,
            Ok(_) if operation.immediate && !worker.has_whole_message(pattern) => Status::NO_RESOURCE,
            Ok(sink) => worker.receive(pattern, sink, request),
            Err(error) => logged(error),
        })
    })
}

/// Receives the oldest message whose tag agrees with `tag` in the bits of `tag_mask`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_recv_nbx(
    worker: ucp_worker_h,
    buffer: *mut c_void,
    count: usize,
    tag: ucp_tag_t,
    tag_mask: ucp_tag_t,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (described, pattern) = (Buffer::with_param(buffer, count, param), Pattern { tag, mask: tag_mask });
        posted_at_once(worker, described, pattern, Operation::from_param(param, on_received))
            .unwrap_or_else(|| receive_with_param(worker, buffer, count, tag, tag_mask, param))
    }
}

/// Its arguments are the export's, so that can jump here.
///
/// # Safety
/// UCX's rules.
#[inline(never)]
unsafe extern "C" fn receive_with_param(
    worker: ucp_worker_h,
    buffer: *mut c_void,
    count: usize,
    tag: ucp_tag_t,
    mask: ucp_tag_t,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (buffer, operation) = (Buffer::with_param(buffer, count, param), Operation::from_param(param, on_received));
        receive(worker, buffer, Pattern { tag, mask }, operation, info_of(param))
    }
}

/// The older form of `ucp_tag_recv_nbx`, which always returns a request.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_recv_nb(
    worker: ucp_worker_h,
    buffer: *mut c_void,
    count: usize,
    datatype: ucp_datatype_t,
    tag: ucp_tag_t,
    tag_mask: ucp_tag_t,
    cb: ucp_tag_recv_callback_t,
) -> ucs_status_ptr_t {
    let (buffer, pattern) = (Buffer { start: buffer, count, datatype }, Pattern { tag, mask: tag_mask });
    // SAFETY: the caller's promise.
    unsafe {
        posted_at_once(worker, buffer, pattern, old_receive(cb))
            .unwrap_or_else(|| receive(worker, buffer, pattern, old_receive(cb), None))
    }
}

/// Receives a tagged message on the caller's own request, which then tells how it stands.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_recv_nbr(
    worker: ucp_worker_h,
    buffer: *mut c_void,
    count: usize,
    datatype: ucp_datatype_t,
    tag: ucp_tag_t,
    tag_mask: ucp_tag_t,
    request: *mut c_void,
) -> ucs_status_t {
    let (buffer, pattern) = (Buffer { start: buffer, count, datatype }, Pattern { tag, mask: tag_mask });
    let operation = Operation { own_request: Some(request), always_request: true, ..Operation::default() };
    // SAFETY: the caller's promise.
    unsafe { receive(worker, buffer, pattern, operation, None) };
    Status::OK
}

/// Looks for a message that has arrived, and returns NULL if there is none. With `remove`, the message is taken out
/// of matching and must be given to `ucp_tag_msg_recv_nbx`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_probe_nb(
    worker: ucp_worker_h,
    tag: ucp_tag_t,
    tag_mask: ucp_tag_t,
    remove: c_int,
    info: *mut ucp_tag_recv_info_t,
) -> ucp_tag_message_h {
    // SAFETY: the caller's promise.
    let (worker, pattern) = (&unsafe { Worker::from_handle(worker) }.core, Pattern { tag, mask: tag_mask });
    let found = worker.serialized(|| match remove {
        0 => worker.peek(pattern).map(|found| (found, ONLY_SEEN)),
        _ => worker.probe(pattern).map(|message| (message.info(), Box::into_raw(Box::new(message)).cast())),
    });
    let Some((found, handle)) = found else { return ptr::null_mut() };
    if !info.is_null() {
        // SAFETY: the caller's promise.
        unsafe { info.write(found.into()) };
    }
    handle
}

/// The handle of a message that a probe has left in place.
const ONLY_SEEN: ucp_tag_message_h = ptr::without_provenance_mut(1);

/// # Safety
/// UCX's rules.
unsafe fn receive_message(
    worker: ucp_worker_h,
    buffer: Buffer,
    message: ucp_tag_message_h,
    operation: Operation,
    info: Option<*mut ucp_tag_recv_info_t>,
) -> ucs_status_ptr_t {
    if message.is_null() || message == ONLY_SEEN {
        return status_ptr(logged(super::invalid(
            "only a message that ucp_tag_probe_nb has removed can be received by its handle",
        )));
    }
    // SAFETY: the caller's promise. The probe made the box, which is consumed only if the receive starts.
    unsafe {
        let worker = &Worker::from_handle(worker).core;
        let start = |request| {
            let start = |sink| worker.receive_message(*Box::from_raw(message.cast::<Message>()), sink, request);
            buffer.sink().map_or_else(logged, start)
        };
        worker.serialized(|| start_receive(worker, operation, info, start))
    }
}

/// Receives a message that a probe has removed.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_msg_recv_nbx(
    worker: ucp_worker_h,
    buffer: *mut c_void,
    count: usize,
    message: ucp_tag_message_h,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let (buffer, operation) = (Buffer::with_param(buffer, count, param), Operation::from_param(param, on_received));
        receive_message(worker, buffer, message, operation, info_of(param))
    }
}

/// The older form of `ucp_tag_msg_recv_nbx`, which always returns a request.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_tag_msg_recv_nb(
    worker: ucp_worker_h,
    buffer: *mut c_void,
    count: usize,
    datatype: ucp_datatype_t,
    message: ucp_tag_message_h,
    cb: ucp_tag_recv_callback_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { receive_message(worker, Buffer { start: buffer, count, datatype }, message, old_receive(cb), None) }
}
