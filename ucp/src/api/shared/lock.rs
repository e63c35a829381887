//! The lock around a single-threaded worker and all that is made from it.
//!
//! - Those values share `Rc`s and cells, so they are used, cloned and dropped only under the lock.
//! - The user never gets at one, not even by reference in a closure, which could keep a clone in a thread-local.
//! - Whatever of the user's they hold is `Send`.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{self, Poll, Waker};

use parking_lot::ReentrantMutex;

use crate::{Context, Result};

/// Empty steps after which a waiting thread offers its processor. Few, as threads that share often outnumber those.
const PATIENCE: u32 = 16;

/// Sends and receives for any number of threads. Clones are cheap handles to the same worker.
#[derive(Clone)]
pub struct Worker(Arc<Core>);

/// Re-entrant, because handlers run under it.
struct Core(ReentrantMutex<crate::Worker>);

// SAFETY: the invariants above, and the raw worker keeps no state for a thread. Every `Locked` holds the core, so
// nothing else can reach the worker when the core is dropped.
unsafe impl Send for Core {}
// SAFETY: as for `Send`.
unsafe impl Sync for Core {}

/// What a worker's own handlers hold, or it would never be freed.
pub(super) struct WeakWorker(Weak<Core>);

/// Something of a shared [`Worker`]'s, which takes that worker's lock when it is used or dropped.
#[must_use]
pub struct Locked<T> {
    /// Taken only when this is consumed.
    value: Option<T>,
    worker: Worker,
}

// SAFETY: the invariants above, which `Worker::adopt` asks for.
unsafe impl<T> Send for Locked<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Locked<T> {}

const PRESENT: &str = "only a call that consumes the handle takes its value";

impl Worker {
    /// A worker with a new address, which waits by polling.
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self(Arc::new(Core(ReentrantMutex::new(crate::Worker::new(context)?)))))
    }

    /// Makes progress until `condition` holds. That runs without the lock.
    pub fn progress_until(&self, mut condition: impl FnMut() -> bool) {
        self.wait_for(|| condition().then_some(()));
    }

    pub(super) fn wait_for<R>(&self, mut attempt: impl FnMut() -> Option<R>) -> R {
        let mut idle = 0;
        loop {
            if let Some(found) = attempt() {
                return found;
            }
            idle = if self.progress() { 0 } else { idle + 1 };
            if idle == PATIENCE {
                idle = 0;
                std::thread::yield_now();
            }
        }
    }

    pub(super) fn with<R: Send>(&self, work: impl FnOnce(&crate::Worker) -> R) -> R {
        work(&self.0.0.lock())
    }

    /// # Safety
    /// The lock is held, `value` is made from this worker, and whatever else it holds is `Send`.
    pub(super) unsafe fn adopt<T>(&self, value: T) -> Locked<T> {
        Locked { value: Some(value), worker: self.clone() }
    }

    pub(super) fn downgrade(&self) -> WeakWorker {
        WeakWorker(Arc::downgrade(&self.0))
    }
}

impl WeakWorker {
    pub fn upgrade(&self) -> Option<Worker> {
        self.0.upgrade().map(Worker)
    }
}

impl<T> Locked<T> {
    /// The worker that it belongs to.
    pub fn worker(&self) -> &Worker {
        &self.worker
    }

    pub(super) fn with<R: Send>(&self, work: impl FnOnce(&T) -> R) -> R {
        self.worker.with(|_| work(self.value.as_ref().expect(PRESENT)))
    }

    pub(super) fn consume<R: Send>(mut self, work: impl FnOnce(T, &Worker) -> R) -> R {
        self.worker.with(|_| work(self.value.take().expect(PRESENT), &self.worker))
    }
}

impl<T> Drop for Locked<T> {
    fn drop(&mut self) {
        if self.value.is_some() {
            self.worker.with(|_| drop(self.value.take()));
        }
    }
}

impl<T: Clone> Clone for Locked<T> {
    fn clone(&self) -> Self {
        // SAFETY: the lock is held, and a clone holds what the original does.
        self.with(|value| unsafe { self.worker.adopt(value.clone()) })
    }
}

impl<T: Future<Output: Send> + Unpin> Future for Locked<T> {
    type Output = T::Output;

    fn poll(self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<T::Output> {
        let Self { value, worker } = self.get_mut();
        worker.with(|_| Pin::new(value.as_mut().expect(PRESENT)).poll(context))
    }
}

impl<T: Future<Output: Send> + Unpin> Locked<T> {
    pub(super) fn finish(mut self) -> T::Output {
        let (worker, mut context) = (self.worker.clone(), task::Context::from_waker(Waker::noop()));
        worker.wait_for(|| match Pin::new(&mut self).poll(&mut context) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        })
    }
}
