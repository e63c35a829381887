//! Counts what the process has allocated. Memory that is only reserved counts too, as it does against a limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

// SAFETY: each call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() {
            LIVE.fetch_sub(layout.size(), Relaxed);
        }
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) };
    }
}

/// Measures from the moment that it is made.
pub struct Meter(usize);

impl Meter {
    pub fn start() -> Self {
        let live = LIVE.load(Relaxed);
        PEAK.store(live, Relaxed);
        Self(live)
    }

    pub fn assert_peak_within(&self, allowed: usize) {
        let peak = PEAK.load(Relaxed).saturating_sub(self.0);
        assert!(peak <= allowed, "{peak} bytes were allocated at once, where {allowed} are enough");
    }

    /// The process's own tables may have grown a little.
    pub fn assert_no_leak(&self) {
        let left = LIVE.load(Relaxed).saturating_sub(self.0);
        assert!(left <= 4096, "{left} bytes have leaked");
    }
}
