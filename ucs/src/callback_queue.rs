//! Calls that other threads ask a worker's owner to make, the next time that it makes progress.
//!
//! - The owner's cost is one load, of `flagged`.
//! - Posting never blocks or allocates. When the queue is full the owner is told that calls were lost, and must then
//!   do whatever any of them might have asked for.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use crossbeam_queue::ArrayQueue;

/// See the [module](self).
pub struct CallbackQueue<T> {
    flagged: AtomicBool,
    overflowed: AtomicBool,
    calls: ArrayQueue<T>,
}

impl<T> CallbackQueue<T> {
    /// A queue with room for `capacity` calls.
    pub fn new(capacity: usize) -> Self {
        Self { flagged: false.into(), overflowed: false.into(), calls: ArrayQueue::new(capacity) }
    }

    /// Adds `call`. Returns whether the flag was still up, which means that the owner has not come by since.
    pub fn post(&self, call: T) -> bool {
        if self.calls.push(call).is_err() {
            self.overflowed.store(true, Relaxed);
        }
        self.flagged.swap(true, AcqRel)
    }

    /// Whether there may be calls to take.
    #[inline(always)]
    pub fn is_flagged(&self) -> bool {
        self.flagged.load(Relaxed)
    }

    /// Says that the owner has come by. It must then [take](Self::take) the calls.
    pub fn lower_flag(&self) {
        self.flagged.swap(false, AcqRel);
    }

    /// Shows each waiting call to `run`. Returns `false` if some were lost.
    pub fn take(&self, run: impl FnMut(T)) -> bool {
        let complete = !self.overflowed.swap(false, AcqRel);
        std::iter::from_fn(|| self.calls.pop()).for_each(run);
        complete
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overflow_is_reported_once() {
        let queue = CallbackQueue::new(2);
        assert_eq!([1, 2, 3].map(|call| queue.post(call)), [false, true, true]);
        queue.lower_flag();
        let mut seen = Vec::new();
        assert!(!queue.take(|call| seen.push(call)));
        assert_eq!(seen, [1, 2]);
        assert!(!queue.is_flagged());
        assert!(queue.take(|_| unreachable!()));
    }
}
