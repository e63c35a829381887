//! The tasks that wait on one worker.
//!
//! - Only a [driver](super::driver) looks for those that can go on. While there is none, each polls for itself.
//! - Any use of the worker may end an operation or disarm the alarm, so any use wakes a driver that is parked.
//! - A future leaves its entry behind when it is dropped. That costs one spurious wake-up.
//! - Wakers are the user's code, and never run while the list is borrowed.

use std::cell::{Cell, RefCell};
use std::task::Waker;

use smallvec::SmallVec;

use crate::Status;
use crate::raw::Request;

struct Waiter {
    /// From the worker's pool, so its status can be read for as long as the worker lives. Without one, the task
    /// waits for anything to happen.
    request: Option<Request>,
    /// `None` for the root, which is the driver's own future, and is polled again without a waker's atomics.
    waker: Option<Waker>,
}

#[derive(Default)]
pub(super) struct Tasks {
    waiters: RefCell<Vec<Waiter>>,
    pub drivers: Cell<usize>,
    /// Identifies the waker that the root is being polled with.
    pub root: Cell<Option<*const ()>>,
    pub root_is_due: Cell<bool>,
    /// Whether anything has happened since the last look at the waiters.
    pub stirred: Cell<bool>,
    is_parked: Cell<bool>,
    parked: Cell<Option<Waker>>,
}

impl Tasks {
    #[inline]
    pub fn wait_for(&self, request: Option<Request>, waker: &Waker) {
        let waker = (self.root.get() != Some(waker.data())).then(|| waker.clone());
        let is_same_task = |other: &Waiter| match (&other.waker, &waker) {
            (Some(theirs), Some(ours)) => theirs.will_wake(ours),
            (theirs, ours) => theirs.is_none() && ours.is_none(),
        };
        let mut waiters = self.waiters.borrow_mut();
        match waiters.iter_mut().find(|other| other.request == request && (request.is_some() || is_same_task(other))) {
            Some(earlier) => {
                let _dropped_unborrowed = std::mem::replace(&mut earlier.waker, waker);
                drop(waiters);
            }
            None => waiters.push(Waiter { request, waker }),
        }
    }

    /// Wakes those that may go on. Returns whether that was any but the root.
    #[inline]
    pub fn wake_ready(&self) -> bool {
        let stirred = self.stirred.take();
        self.wake_where(|request| request.map_or(stirred, |request| request.status() != Status::IN_PROGRESS))
    }

    pub fn wake_all(&self) {
        self.wake_where(|_| true);
    }

    #[inline(always)]
    fn wake_where(&self, is_ready: impl Fn(Option<Request>) -> bool) -> bool {
        let mut wakers = SmallVec::<[Waker; 8]>::new();
        self.waiters.borrow_mut().retain_mut(|waiter| {
            let ready = is_ready(waiter.request);
            if ready {
                waiter.waker.take().map_or_else(|| self.root_is_due.set(true), |waker| wakers.push(waker));
            }
            !ready
        });
        if wakers.is_empty() {
            return false;
        }
        wakers.into_iter().for_each(Waker::wake);
        true
    }

    /// Sets or clears whom the next use of the worker wakes.
    pub fn park(&self, driver: Option<Waker>) -> Option<Waker> {
        self.is_parked.set(driver.is_some());
        self.parked.replace(driver)
    }

    #[inline(always)]
    pub fn note_use(&self) {
        #[cold]
        fn unpark(tasks: &Tasks) {
            tasks.park(None).into_iter().for_each(Waker::wake);
        }
        if self.is_parked.get() {
            unpark(self);
        }
    }
}
