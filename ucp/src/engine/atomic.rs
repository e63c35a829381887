//! Atomics on a word. Whoever has the word mapped applies them with the processor's own, so all agree.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// What is done to the word.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AtomicOp {
    /// Adds the operand, and wraps.
    Add,
    /// Keeps the operand's bits.
    And,
    /// Sets the operand's bits.
    Or,
    /// Flips the operand's bits.
    Xor,
    /// Stores the operand.
    Swap,
    /// Stores the operand if the word equals the expected value.
    CompareAndSwap,
}

impl AtomicOp {
    /// In the order of their numbers.
    pub(super) const ALL: [Self; 6] = [Self::Add, Self::And, Self::Or, Self::Xor, Self::Swap, Self::CompareAndSwap];
}

/// The size of the word, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// 32 bits.
    Narrow = 4,
    /// 64 bits.
    Wide = 8,
}

/// One atomic operation. A narrow one uses the low half of each value.
#[derive(Debug, Clone, Copy)]
pub struct Atomic {
    /// What is done.
    pub op: AtomicOp,
    /// To how large a word.
    pub width: Width,
    /// With what.
    pub operand: u64,
    /// For [`AtomicOp::CompareAndSwap`].
    pub expected: u64,
}

impl Atomic {
    /// # Safety
    /// `word` is aligned to its width, readable and writable, and `old` has room for it.
    #[inline(always)]
    pub(crate) unsafe fn apply(self, word: NonNull<u8>, old: Option<NonNull<u8>>) {
        macro_rules! apply {
            ($atomic:ty) => {{
                // SAFETY: the caller's promise.
                let (word, operand) = (unsafe { word.cast::<$atomic>().as_ref() }, self.operand as _);
                let value = match self.op {
                    AtomicOp::Add => word.fetch_add(operand, SeqCst),
                    AtomicOp::And => word.fetch_and(operand, SeqCst),
                    AtomicOp::Or => word.fetch_or(operand, SeqCst),
                    AtomicOp::Xor => word.fetch_xor(operand, SeqCst),
                    AtomicOp::Swap => word.swap(operand, SeqCst),
                    AtomicOp::CompareAndSwap => {
                        word.compare_exchange(self.expected as _, operand, SeqCst, SeqCst).unwrap_or_else(|found| found)
                    }
                };
                // SAFETY: the caller's promise.
                old.inspect(|old| unsafe { old.cast().write_unaligned(value) });
            }};
        }
        match self.width {
            Width::Narrow => apply!(AtomicU32),
            Width::Wide => apply!(AtomicU64),
        }
    }
}
