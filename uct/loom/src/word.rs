//! An atomic that can lie in shared memory, which loom's own cannot.
//!
//! Within a model, the memory holds only the number of the loom atomic that stands in for it. So the word is the same
//! one through every mapping.

use std::sync::atomic::Ordering::{self, Relaxed};

use crate::model::{CURRENT, StandIn};

/// Tells a number from a value that was in the memory before.
const MARK: u64 = 0x100d << 48;

/// See the [module](self).
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct AtomicU64(std::sync::atomic::AtomicU64);

macro_rules! operations {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        /// As the standard library's.
        #[track_caller]
        pub fn $name(&self, $($argument: $type),*) -> $result {
            match self.stand_in() {
                // SAFETY: a stand-in lasts as long as its run. It is borrowed mutably only in `write_plainly`.
                Some(stand_in) => unsafe { &*stand_in }.$name($($argument),*),
                None => self.0.$name($($argument),*),
            }
        }
    )*};
}

impl AtomicU64 {
    /// As the standard library's.
    pub const fn new(value: u64) -> Self {
        Self(std::sync::atomic::AtomicU64::new(value))
    }

    fn stand_in(&self) -> Option<*mut loom::sync::atomic::AtomicU64> {
        let stand_ins = CURRENT.with_borrow(Clone::clone)?;
        if self.0.load(Relaxed) == 0 {
            self.0.store(MARK | stand_ins.used.replace(stand_ins.used.get() + 1) as u64, Relaxed);
        }
        let stand_in = stand_ins.all.get((self.0.load(Relaxed) ^ MARK) as usize).map(StandIn::get);
        Some(stand_in.expect("the model asks for enough words, and each starts as zero"))
    }

    operations! {
        load(order: Ordering) -> u64;
        store(value: u64, order: Ordering) -> ();
        swap(value: u64, order: Ordering) -> u64;
        fetch_add(value: u64, order: Ordering) -> u64;
        fetch_sub(value: u64, order: Ordering) -> u64;
        fetch_and(value: u64, order: Ordering) -> u64;
        fetch_or(value: u64, order: Ordering) -> u64;
        compare_exchange(old: u64, new: u64, success: Ordering, failure: Ordering) -> Result<u64, u64>;
        fetch_update(set: Ordering, fetch: Ordering, change: impl FnMut(u64) -> Option<u64>) -> Result<u64, u64>;
    }

    fn begin_plain_access(&self) -> *mut loom::sync::atomic::AtomicU64 {
        // This moves the thread's clock on. Loom would otherwise take the access for a part of the thread's last
        // atomic operation, and so for released by it.
        loom::cell::UnsafeCell::new(()).with(drop);
        self.stand_in().expect("a model is running")
    }

    /// Stands for an ordinary write. The model fails unless every other access comes before or after it.
    #[track_caller]
    pub fn write_plainly(&self, value: u64) {
        let stand_in = self.begin_plain_access();
        // SAFETY: loom switches no thread in this call. One that is stopped in an access to this word races with it,
        // and the model ends with that.
        unsafe { &mut *stand_in }.with_mut(|word| *word = value);
    }

    /// Stands for an ordinary read. The model fails unless every write comes before or after it.
    #[track_caller]
    pub fn read_plainly(&self) -> u64 {
        let stand_in = self.begin_plain_access();
        // SAFETY: a stand-in lasts as long as its run, and loom itself looks for a racing write.
        unsafe { (*stand_in).unsync_load() }
    }
}

/// As the standard library's.
pub fn fence(order: Ordering) {
    if CURRENT.with_borrow(Option::is_some) {
        loom::sync::atomic::fence(order)
    } else {
        std::sync::atomic::fence(order)
    }
}
