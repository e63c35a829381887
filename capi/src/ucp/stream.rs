//! Streams.

use std::ffi::{c_uint, c_void};

use rucx_ucp::Status;
use rucx_ucp::raw::{ActivePayload, Completion, Request};

use super::datatype::Buffer;
use super::operation::{Operation, function, on_sent, on_sized};
use super::worker::Worker;
use super::{endpoint, logged};
use crate::abi::*;

unsafe fn on_received_old(done: &Completion) {
    // SAFETY: this trampoline is only paired with such callbacks.
    unsafe {
        function::<ucp_stream_recv_callback_t>(done).inspect(|call| call(done.handle, done.status, done.info.len))
    };
}

/// # Safety
/// UCX's rules.
unsafe fn send(ep: ucp_ep_h, buffer: Buffer, operation: Operation) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let start = |request| match buffer.contiguous() {
            Some(bytes) if operation.immediate && endpoint.stream_send_short(bytes.as_ref()) => Status::OK,
            _ if operation.immediate => Status::NO_RESOURCE,
            _ => buffer.source().map_or_else(logged, |source| endpoint.stream_send(source, request)),
        };
        endpoint.worker().serialized(|| operation.run(endpoint.worker(), start))
    }
}

/// # Safety
/// UCX's rules.
unsafe fn receive(
    ep: ucp_ep_h,
    buffer: Buffer,
    length: *mut usize,
    flags: u32,
    operation: Operation,
) -> ucs_status_ptr_t {
    let unit = match buffer.datatype & UCP_DATATYPE_CLASS_MASK {
        _ if flags & UCP_STREAM_RECV_FLAG_WAITALL != 0 => usize::MAX,
        UCP_DATATYPE_CONTIG => (buffer.datatype >> UCP_DATATYPE_SHIFT) as usize,
        _ => 1,
    };
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let start = |request: Request| {
            let status = match buffer.sink() {
                Ok(sink) if operation.immediate && endpoint.stream_held() < sink.size().min(unit) => {
                    Status::NO_RESOURCE
                }
                Ok(sink) => endpoint.stream_receive(sink, unit, request),
                Err(error) => logged(error),
            };
            if status == Status::OK && !length.is_null() {
                length.write(request.info().len);
            }
            status
        };
        endpoint.worker().serialized(|| operation.run(endpoint.worker(), start))
    }
}

/// Appends to the stream to the endpoint's partner.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_send_nbx(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe { send(ep, Buffer::with_param(buffer, count, param), Operation::from_param(param, on_sent)) }
}

/// The older form of `ucp_stream_send_nbx`, which takes no flags.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_send_nb(
    ep: ucp_ep_h,
    buffer: *const c_void,
    count: usize,
    datatype: ucp_datatype_t,
    cb: ucp_send_callback_t,
    flags: c_uint,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        if flags != 0 {
            return status_ptr(logged(super::invalid("ucp_stream_send_nb takes no flags")));
        }
        send(ep, Buffer { start: buffer.cast_mut(), count, datatype }, Operation::from_callback(cb))
    }
}

/// Receives whole elements from the stream: at least one, or with `UCP_STREAM_RECV_FLAG_WAITALL` all.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_recv_nbx(
    ep: ucp_ep_h,
    buffer: *mut c_void,
    count: usize,
    length: *mut usize,
    param: *const ucp_request_param_t,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let flags = field!(param.flags if (*param).op_attr_mask, UCP_OP_ATTR_FIELD_FLAGS).unwrap_or(0);
        receive(ep, Buffer::with_param(buffer, count, param), length, flags, Operation::from_param(param, on_sized))
    }
}

/// The older form of `ucp_stream_recv_nbx`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_recv_nb(
    ep: ucp_ep_h,
    buffer: *mut c_void,
    count: usize,
    datatype: ucp_datatype_t,
    cb: ucp_stream_recv_callback_t,
    length: *mut usize,
    flags: c_uint,
) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let operation = Operation::with_function(cb.map(|function| function as *mut c_void), on_received_old);
        receive(ep, Buffer { start: buffer, count, datatype }, length, flags, operation)
    }
}

/// How a stream receive stands, with its length once it has ended.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_recv_request_test(request: *mut c_void, length_p: *mut usize) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let request = Request::from_handle(request);
        let status = request.status();
        if status != Status::IN_PROGRESS {
            length_p.write(request.info().len);
        }
        status
    }
}

/// Lends some of the bytes that have arrived, or returns NULL if there are none.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_recv_data_nb(ep: ucp_ep_h, length: *mut usize) -> ucs_status_ptr_t {
    // SAFETY: the caller's promise.
    unsafe {
        let endpoint = endpoint::from_handle(ep);
        let worker = Worker::around(endpoint.worker());
        worker.core.serialized(|| match endpoint.stream_take() {
            Ok(Some(bytes)) => {
                length.write(bytes.len());
                worker.descriptors.add(ActivePayload::Bytes(bytes)).0
            }
            Ok(None) => status_ptr(Status::OK),
            Err(error) => status_ptr(error.status),
        })
    }
}

/// Gives back what `ucp_stream_recv_data_nb` has lent.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_data_release(ep: ucp_ep_h, data: *mut c_void) {
    // SAFETY: the caller's promise.
    unsafe {
        let worker = Worker::around(endpoint::from_handle(ep).worker());
        worker.core.serialized(|| worker.give_up(data, Status::OK));
    }
}

/// Lists endpoints that have got stream data, and returns how many. No flags are defined.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_stream_worker_poll(
    worker: ucp_worker_h,
    poll_eps: *mut ucp_stream_poll_ep_t,
    max_eps: usize,
    flags: c_uint,
) -> isize {
    // SAFETY: the caller's promise.
    unsafe {
        let _ = flags;
        let worker = &Worker::from_handle(worker).core;
        worker.serialized(|| {
            let mut count = 0;
            for ready in std::iter::from_fn(|| worker.next_readable()).take(max_eps) {
                let (ep, user_data) = (endpoint::handle(&ready), ready.user_data.get());
                poll_eps.offset(count).write(ucp_stream_poll_ep_t { ep, user_data, flags: 0, reserved: [0; 16] });
                count += 1;
            }
            count
        })
    }
}
