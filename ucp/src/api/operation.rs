//! Ties a buffer to the request that uses it, whether it is owned or borrowed.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::task::{Context, Poll};

use super::{Scatter, Worker};
use crate::Status;
use crate::raw::{Request, Sink, TagInfo};

pub(super) const CONSUMED: &str = "this operation has given its result already; await it only once";

/// A request and the buffer that it owns.
pub(super) struct Operation<B: 'static> {
    worker: Worker,
    request: Request,
    /// Taken only when the operation is consumed.
    buffer: Option<B>,
}

impl<B: Scatter> Operation<B> {
    /// Like [`Operation::start`], for an operation that writes to the buffer.
    #[inline(always)]
    pub fn start_filling(worker: &Worker, buffer: B, post: impl FnOnce(Sink, Request) -> Status) -> Self {
        // SAFETY: the operation keeps the buffer until its request has ended.
        Self::start(worker, buffer, |buffer, request| post(unsafe { buffer.sink() }, request))
    }
}

impl<B> Operation<B> {
    /// `post` gives the buffer and the request to one operation of `worker`, and returns its status.
    #[inline(always)]
    pub fn start(worker: &Worker, buffer: B, post: impl FnOnce(&mut B, Request) -> Status) -> Self {
        let mut operation = Self { worker: worker.clone(), request: worker.new_request(), buffer: None };
        let request = operation.request;
        note_result(request, post(operation.buffer.insert(buffer), request));
        operation
    }

    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.request.status() != Status::IN_PROGRESS
    }

    #[inline(always)]
    pub fn request(&self) -> Request {
        self.request
    }

    #[inline(always)]
    pub fn poll(&mut self, context: &Context<'_>) -> Poll<(Status, TagInfo, B)> {
        if !self.is_done() {
            return self.worker.pend(Some(self.request), context);
        }
        Poll::Ready((self.request.status(), self.request.info(), self.buffer.take().expect(CONSUMED)))
    }

    pub fn cancel(&self) {
        self.worker.raw().cancel(self.request);
    }

    #[inline(always)]
    pub fn wait(self) -> (Status, TagInfo, B) {
        if !self.is_done() {
            self.worker.await_request(self.request);
        }
        // Taken apart, not dropped: `Drop` needs the whole in memory, and copying it there stalls the processor.
        let mut this = ManuallyDrop::new(self);
        let (request, buffer) = (this.request, this.buffer.take().expect(CONSUMED));
        // SAFETY: `this` is never used or dropped after this.
        let worker = unsafe { ptr::read(&this.worker) };
        let outcome = (request.status(), request.info(), buffer);
        // SAFETY: the request is this worker's, and has completed.
        unsafe { worker.raw().recycle(request) };
        outcome
    }

    #[cold]
    fn abandon(&mut self) {
        // Leaked if cancelling unwinds.
        let buffer = ManuallyDrop::new(self.buffer.take());
        self.cancel();
        self.worker.detach(self.request, Box::new(ManuallyDrop::into_inner(buffer)));
    }
}

/// The bytes of a buffer stay in place when it moves.
impl<B> Unpin for Operation<B> {}

impl<B> Drop for Operation<B> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_done() {
            // SAFETY: the request is this worker's, has completed, and goes with `self`.
            unsafe { self.worker.raw().recycle(self.request) };
        } else {
            self.abandon();
        }
    }
}

/// An operation that ends at once returns its result and need not store it.
#[inline(always)]
pub(super) fn note_result(request: Request, status: Status) {
    if status != Status::IN_PROGRESS {
        request.publish(status);
    }
}

impl Worker {
    #[inline(always)]
    pub(super) fn await_request(&self, request: Request) -> Status {
        self.progress_until(|| request.status() != Status::IN_PROGRESS);
        request.status()
    }

    /// Runs the operation that `post` starts to its end. This neither returns nor unwinds before that, so the
    /// operation may use borrowed memory.
    #[inline(always)]
    pub(super) fn complete(&self, post: impl FnOnce(Request) -> Status) -> (Status, TagInfo) {
        let request = self.new_request();
        let on_unwind = EndOnUnwind { worker: self, request };
        note_result(request, post(request));
        let outcome = (self.await_request(request), request.info());
        mem::forget(on_unwind);
        // SAFETY: the request is this worker's, and has completed.
        unsafe { self.raw().recycle(request) };
        outcome
    }
}

struct EndOnUnwind<'a> {
    worker: &'a Worker,
    request: Request,
}

impl Drop for EndOnUnwind<'_> {
    #[cold]
    fn drop(&mut self) {
        let raw = self.worker.raw();
        raw.cancel(self.request);
        // Handlers may panic again meanwhile. The first panic is the one that goes on.
        while catch_unwind(AssertUnwindSafe(|| raw.wait(self.request))).is_err() {}
        // SAFETY: the request is this worker's, and has completed.
        unsafe { raw.recycle(self.request) };
    }
}
