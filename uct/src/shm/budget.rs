//! Bounds the memory by which a worker's rings have grown, so that a host's total grows with its workers and not
//! with their pairs.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Shared by the lanes of one worker, which one thread uses at a time.
pub struct Budget {
    left: AtomicUsize,
    refused: AtomicBool,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self { left: bytes.into(), refused: false.into() }
    }

    pub fn spend(&self, bytes: usize) -> bool {
        let granted = self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok();
        if !granted {
            self.refused.store(true, Relaxed);
        }
        granted
    }

    pub fn refund(&self, bytes: usize) {
        self.left.fetch_add(bytes, Relaxed);
    }

    /// Whether a ring has gone short since the last call.
    pub fn take_refusal(&self) -> bool {
        self.refused.swap(false, Relaxed)
    }
}
