//! Address space held in reserve, so that running out of memory is an error and not an abort.
//!
//! - New work is admitted only if the cushion covers what finishing all work might allocate: see [`secure`].
//! - When an allocation fails, [`Allocator`] gives the cushion up and tries again.
//! - Its pages are never touched, so it counts only against limits on address space and commitment.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rustix::mm::{MapFlags, MremapFlags, ProtFlags};

use crate::{Error, Status};

/// For all that does not grow with the number of operations.
const FLOOR: usize = 2 << 20;
/// Taken beyond the need where possible, so that the cushion is seldom resized.
const STEP: usize = 6 << 20;
/// What the queues and tables that one operation passes through may grow by, when each doubles.
const FOR_OPERATION: usize = 512;

/// The cushion's address. Not `parking_lot`'s lock, which allocates.
static START: Mutex<usize> = Mutex::new(0);
/// Changes only under that lock.
static LEN: AtomicUsize = AtomicUsize::new(0);

/// Succeeds if memory will last for so many `operations` at once. A refusal is logged, unless it follows another.
#[inline]
pub fn secure(operations: usize) -> Result<(), Status> {
    let needed = FLOOR + operations * FOR_OPERATION;
    if LEN.load(Relaxed) >= needed { Ok(()) } else { grow(needed) }
}

#[cold]
fn grow(needed: usize) -> Result<(), Status> {
    static REFUSING: AtomicBool = AtomicBool::new(false);
    let grown = resize(needed + STEP).or_else(|_| resize(needed));
    if !REFUSING.swap(grown.is_err(), Relaxed)
        && let Err(cause) = grown
    {
        log::error!("{}", Error::os("take on more operations", cause));
    }
    grown.map_err(|_| Status::NO_MEMORY)
}

fn resize(wanted: usize) -> rustix::io::Result<()> {
    let mut start = START.lock().expect("nothing panics under the lock");
    let (old, len) = (ptr::without_provenance_mut(*start), LEN.load(Relaxed));
    // SAFETY: the kernel picks any new range, and nothing ever refers to the cushion.
    let new = unsafe {
        match len {
            0 => {
                let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
                rustix::mm::mmap_anonymous(ptr::null_mut(), wanted, access, flags)
            }
            _ => rustix::mm::mremap(old, len, wanted.max(len), MremapFlags::MAYMOVE),
        }
    };
    *start = new?.addr();
    LEN.store(wanted.max(len), Relaxed);
    Ok(())
}

/// Gives the cushion back to the system.
#[cold]
pub fn release() {
    let start = START.lock().expect("nothing panics under the lock");
    if let len @ 1.. = LEN.swap(0, Relaxed) {
        // SAFETY: the range is the cushion, to which nothing refers.
        let _ = unsafe { rustix::mm::munmap(ptr::without_provenance_mut(*start), len) };
    }
}

/// The system's allocator, which falls back on the cushion.
pub struct Allocator;

#[inline(always)]
fn with_fallback(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    let first = allocate();
    if !first.is_null() {
        return first;
    }
    release();
    allocate()
}

// SAFETY: each call is the system allocator's, with the caller's promises, and one that has failed changed nothing.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        with_fallback(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above.
        with_fallback(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: see above.
        with_fallback(|| unsafe { System.realloc(old, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: see above.
        unsafe { System.dealloc(old, layout) }
    }
}
