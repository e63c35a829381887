//! UCX's conventions for starting an operation: whose request it uses, what is returned, and when its callback runs.

use std::ffi::c_void;
use std::ptr;

use rucx_ucp::Status;
use rucx_ucp::raw::{self, Callback, Completion, Request};

use crate::abi::*;

/// Calls a C callback of one signature. Its address and its user data are the completion's two words of data.
pub type Trampoline = unsafe fn(&Completion);

/// # Safety
/// The completion's first word of data is an `F`.
pub unsafe fn function<F: Copy>(completion: &Completion) -> F {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&completion.data[0]) }
}

pub unsafe fn on_sent(done: &Completion) {
    // SAFETY: this trampoline is only paired with such callbacks.
    unsafe { function::<ucp_send_nbx_callback_t>(done).inspect(|call| call(done.handle, done.status, done.data[1])) };
}

/// For the data of a stream or an active message.
pub unsafe fn on_sized(done: &Completion) {
    // SAFETY: this trampoline is only paired with such callbacks.
    unsafe {
        function::<ucp_stream_recv_nbx_callback_t>(done)
            .inspect(|call| call(done.handle, done.status, done.info.len, done.data[1]))
    };
}

unsafe fn on_sent_old(done: &Completion) {
    // SAFETY: this trampoline is only paired with such callbacks.
    unsafe { function::<ucp_send_callback_t>(done).inspect(|call| call(done.handle, done.status)) };
}

/// How the caller wants an operation to complete.
#[derive(Clone, Copy, Default)]
pub struct Operation {
    /// The handle of the caller's own request.
    pub own_request: Option<*mut c_void>,
    pub callback: Option<Callback>,
    /// Whether a request is returned even if the operation ends at once.
    pub always_request: bool,
    /// Whether it must end at once or not start.
    pub immediate: bool,
}

impl Operation {
    /// # Safety
    /// `param` follows UCX's rules, and `trampoline` fits its callback.
    #[inline(always)]
    pub unsafe fn from_param(param: *const ucp_request_param_t, trampoline: Trampoline) -> Self {
        // SAFETY: the caller's promise. The members of the union are all function pointers.
        unsafe {
            let mask = (*param).op_attr_mask;
            let callback = field!(param.cb.send if mask, UCP_OP_ATTR_FIELD_CALLBACK).flatten().map(|function| {
                let user_data = field!(param.user_data if mask, UCP_OP_ATTR_FIELD_USER_DATA).unwrap_or(ptr::null_mut());
                Callback { call: trampoline, data: [function as *mut c_void, user_data] }
            });
            Self {
                own_request: field!(param.request if mask, UCP_OP_ATTR_FIELD_REQUEST),
                callback,
                always_request: mask & UCP_OP_ATTR_FLAG_NO_IMM_CMPL != 0,
                immediate: mask & UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL != 0,
            }
        }
    }

    /// For the older calls that take a send callback.
    #[inline(always)]
    pub fn from_callback(cb: ucp_send_callback_t) -> Self {
        Self::with_function(cb.map(|function| function as *mut c_void), on_sent_old)
    }

    /// For the older calls, whose callbacks take no user data.
    #[inline(always)]
    pub fn with_function(function: Option<*mut c_void>, trampoline: Trampoline) -> Self {
        Self {
            callback: function.map(|function| Callback { call: trampoline, data: [function, ptr::null_mut()] }),
            ..Self::default()
        }
    }

    /// Gives `start` a request, and turns the status that it returns into the call's result.
    ///
    /// # Safety
    /// The worker is serialized and does not move, and the fields follow UCX's rules.
    #[inline(always)]
    pub unsafe fn run(self, worker: &raw::Worker, start: impl FnOnce(Request) -> Status) -> ucs_status_ptr_t {
        // SAFETY: the caller's promise.
        let request = unsafe {
            let made = self.own_request.map_or_else(|| worker.new_request(), |handle| Some(Request::in_place(handle)));
            let Some(request) = made else { return status_ptr(Status::NO_MEMORY) };
            self.callback.inspect(|&callback| request.set_callback(callback));
            request
        };
        let status = start(request);
        if status == Status::IN_PROGRESS {
            request.handle()
        } else {
            // SAFETY: the operation has ended, and the caller has not seen the request.
            unsafe { ended_at_once(worker, request, status, self.always_request) }
        }
    }
}

/// # Safety
/// `request` is `worker`'s or the caller's own, and has no operation.
#[inline(never)]
unsafe fn ended_at_once(worker: &raw::Worker, request: Request, status: Status, wanted: bool) -> ucs_status_ptr_t {
    if wanted {
        worker.complete_as_if_later(request, status);
        return request.handle();
    }
    // Open MPI polls its own request whatever the call returns.
    request.publish(status);
    if !request.worker().is_null() {
        // SAFETY: the caller's promise.
        unsafe { worker.recycle(request) };
    }
    status_ptr(status)
}

/// Waits for what a call without a callback has returned.
///
/// # Safety
/// `started` is a status or a request of `worker`, which is not locked by this call's caller.
pub unsafe fn wait(worker: &raw::Worker, started: ucs_status_ptr_t) -> Status {
    match ptr_status(started) {
        // SAFETY: the caller's promise.
        Status::IN_PROGRESS => unsafe {
            let request = Request::from_handle(started);
            let status = worker.wait(request);
            worker.serialized(|| worker.recycle(request));
            status
        },
        status => status,
    }
}
