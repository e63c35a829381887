//! A re-entrant lock that costs its creator no atomic instruction until another thread wants it. Many programs ask
//! for a thread-safe worker and then use it from one thread.
//!
//! - The creator stores `depth`, then loads `revoked`. The first other thread stores `revoked`, fences the whole
//!   process, then waits for `depth` to be zero. From then on every thread takes the mutex.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, compiler_fence};

use parking_lot::ReentrantMutex;

use crate::arch;
use crate::fence::{ProcessFence, STORES_SETTLE};

/// See the [module](self).
pub struct BiasedLock {
    creator: usize,
    /// How often the creator holds the lock without the mutex. Only it writes this.
    depth: AtomicU32,
    revoked: AtomicBool,
    mutex: ReentrantMutex<()>,
}

impl Default for BiasedLock {
    fn default() -> Self {
        Self { creator: arch::thread_id(), depth: 0.into(), revoked: false.into(), mutex: ReentrantMutex::new(()) }
    }
}

/// Puts the depth back, also when the work unwinds.
struct Held<'a>(&'a AtomicU32, u32);

impl Drop for Held<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(self.1, Release);
    }
}

impl BiasedLock {
    /// Runs `work` while no other thread runs any.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce() -> R) -> R {
        let biased = self.enter_biased();
        let _locked = biased.is_none().then(|| self.lock());
        work()
    }

    #[inline(always)]
    fn enter_biased(&self) -> Option<Held<'_>> {
        if self.creator != arch::thread_id() {
            return None;
        }
        let depth = self.depth.load(Relaxed);
        self.depth.store(depth + 1, Relaxed);
        compiler_fence(SeqCst);
        Some(Held(&self.depth, depth)).filter(|_| depth > 0 || !self.revoked.load(Relaxed))
    }

    #[inline(never)]
    fn lock(&self) -> impl Sized {
        let locked = self.mutex.lock();
        if !self.revoked.load(Relaxed) {
            let fence = ProcessFence::prepare();
            self.revoked.store(true, SeqCst);
            if !fence.run() {
                std::thread::sleep(STORES_SETTLE);
            }
            while self.depth.load(Acquire) != 0 {
                std::thread::yield_now();
            }
        }
        locked
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;
    use std::sync::atomic::AtomicU64;

    use super::*;

    #[test]
    fn no_update_is_lost_while_the_bias_is_revoked() {
        for _ in 0..50 {
            let (lock, count) = (BiasedLock::default(), AtomicU64::new(0));
            let add = || lock.with(|| count.store(lock.with(|| black_box(count.load(Relaxed))) + 1, Relaxed));
            let added = std::thread::scope(|scope| {
                let other = scope.spawn(|| (0..1000).for_each(|_| add()));
                (0..).take_while(|_| !other.is_finished()).map(|_| add()).count()
            });
            assert_eq!(count.into_inner(), added as u64 + 1000);
        }
    }
}
