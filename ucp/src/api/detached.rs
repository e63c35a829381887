//! The buffers of operations that were dropped before they ended.

use std::any::Any;
use std::cell::RefCell;
use std::collections::VecDeque;

use crate::Status;
use crate::raw::{self, Request};

#[derive(Default)]
pub(super) struct Detached(RefCell<VecDeque<(Request, Box<dyn Any>)>>);

impl Detached {
    pub fn keep(&self, request: Request, buffer: Box<dyn Any>) {
        self.0.borrow_mut().push_back((request, buffer));
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    /// Frees the oldest ones that have ended. The first that has not goes to the back, so that it holds up no other
    /// and a long queue is never scanned.
    ///
    /// # Safety
    /// The requests are from `worker`'s pool.
    #[cold]
    pub unsafe fn free_ended(&self, worker: &raw::Worker) {
        // A buffer's `Drop` is the user's code, so the queue is not borrowed then.
        let oldest = || self.0.borrow_mut().pop_front();
        while let Some((request, buffer)) = oldest() {
            if request.status() == Status::IN_PROGRESS {
                return self.keep(request, buffer);
            }
            // SAFETY: the caller's promise, and the queue was the request's last holder.
            unsafe { worker.recycle(request) };
        }
    }
}
