//! A value that its owner uses with plain loads and stores, and that another thread may borrow between those uses.
//!
//! - The owner stores `inside`, then loads `detour`. The borrower stores `detour`, then loads `inside`. One of them
//!   must see the other's store. The borrower's `membarrier` puts a fence in both, so the owner pays for none.
//! - An owner that sees a detour sets `inside` under `loan`, which the borrower holds throughout.
//! - Where `membarrier` is refused, the detour stays for good.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};

use crate::fence::{ProcessFence, STORES_SETTLE};

/// Holds since when the detour has been permanent.
type Loan = Mutex<Option<Instant>>;

/// See the [module](self).
#[repr(C)]
pub struct Lendable<T> {
    inside: AtomicBool,
    detour: AtomicBool,
    loan: Loan,
    value: UnsafeCell<T>,
}

// SAFETY: the protocol above gives the value to one thread at a time, as a mutex would.
unsafe impl<T: Send> Sync for Lendable<T> {}

impl<T> Lendable<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self { inside: false.into(), detour: false.into(), loan: Mutex::new(None), value: value.into() }
    }

    /// The owner's access. Waits for a loan to end.
    ///
    /// # Safety
    /// No other thread is between `enter` and the drop of its result.
    ///
    /// # Panics
    /// If this thread is.
    #[inline(always)]
    pub unsafe fn enter(&self) -> Entered<'_, T> {
        // SAFETY: the caller's promise.
        unsafe { self.try_enter() }.unwrap_or_else(|| {
            self.wait_for_borrower();
            Entered(self)
        })
    }

    /// Like [`Lendable::enter`], but gives up rather than wait or panic, and so makes no call.
    ///
    /// # Safety
    /// As for [`Lendable::enter`].
    #[inline(always)]
    pub unsafe fn try_enter(&self) -> Option<Entered<'_, T>> {
        if self.inside.load(Relaxed) {
            return None;
        }
        self.inside.store(true, Relaxed);
        compiler_fence(SeqCst);
        Some(Entered(self)).filter(|_| !self.detour.load(Acquire))
    }

    #[cold]
    fn wait_for_borrower(&self) {
        if self.inside.load(Relaxed) {
            reentered();
        }
        let _loan = self.loan.lock();
        self.inside.store(true, Relaxed);
    }

    /// Runs `work` on the value, unless the owner is using it.
    pub fn try_borrow<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.lend(Mutex::try_lock, || false, work)
    }

    /// Runs `work` on the value once the owner is not using it. An owner that has entered must not call this.
    pub fn borrow<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        self.lend(|loan| Some(loan.lock()), || true, work).expect("a patient borrower gets its turn")
    }

    /// Like [`Lendable::borrow`], but gives up at `deadline`.
    pub fn borrow_by<R>(&self, deadline: Instant, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.lend(|loan| loan.try_lock_until(deadline), || Instant::now() < deadline, work)
    }

    fn lend<'a, R>(
        &'a self,
        lock: impl FnOnce(&'a Loan) -> Option<MutexGuard<'a, Option<Instant>>>,
        is_patient: impl Fn() -> bool,
        work: impl FnOnce(&mut T) -> R,
    ) -> Option<R> {
        // Before the lock, so that the owner is not held up for it.
        let fence = ProcessFence::prepare();
        let mut permanent_since = lock(&self.loan)?;
        self.detour.store(true, SeqCst);
        if permanent_since.is_none() && !fence.run() {
            *permanent_since = Some(Instant::now());
        }
        let is_free =
            || permanent_since.is_none_or(|since| since.elapsed() > STORES_SETTLE) && !self.inside.load(Acquire);
        let mut free = is_free();
        while !free && is_patient() {
            std::thread::yield_now();
            free = is_free();
        }
        // SAFETY: the owner is outside, and will see the detour and wait for `loan` before it comes in.
        let result = free.then(|| work(unsafe { &mut *self.value.get() }));
        self.detour.store(permanent_since.is_some(), Release);
        result
    }
}

#[cold]
fn reentered() -> ! {
    panic!(
        "a worker was entered twice: either a datatype's pack or unpack callback called back into it, or two threads \
         share a worker that was not created with UCS_THREAD_MODE_MULTI"
    );
}

/// The owner's access to a [`Lendable`].
pub struct Entered<'a, T>(&'a Lendable<T>);

impl<T> Deref for Entered<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: `inside` keeps borrowers and a second entry out while `self` lives.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Entered<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Entered<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.inside.store(false, Release);
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use rstest::rstest;

    use super::*;

    #[rstest]
    fn owner_and_borrower_never_overlap(#[values(false, true)] membarrier_refused: bool) {
        let counter = Lendable::new(0_u64);
        if membarrier_refused {
            *counter.loan.lock() = Some(Instant::now());
        }
        let add = |count: &mut u64| *count = black_box(*count) + 1;
        let (owned, borrowed) = std::thread::scope(|scope| {
            let borrower =
                scope.spawn(|| std::iter::repeat_with(|| counter.try_borrow(add)).flatten().take(2000).count());
            let mut owned = 0;
            while !borrower.is_finished() {
                // SAFETY: only this thread enters.
                add(&mut *unsafe { counter.enter() });
                owned += 1;
            }
            (owned, borrower.join().unwrap())
        });
        assert_eq!(counter.value.into_inner(), owned + borrowed as u64);
    }

    #[test]
    #[should_panic(expected = "entered twice")]
    fn a_second_entry_is_caught() {
        let value = Lendable::new(());
        // SAFETY: only this thread enters.
        let _both = unsafe { (value.enter(), value.enter()) };
    }
}
