//! Address space held in reserve, so that running out of memory is an error and not an abort.
//!
//! - New work is admitted only if the cushion covers what finishing all work might allocate: see [`secure`].
//! - When an allocation fails, [`Allocator`] gives the cushion up and tries again.
//! - All but a page of it is never touched, so it counts only against limits on address space and commitment.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use rustix::mm::{MapFlags, ProtFlags};

use crate::{Error, Status};

/// For all that does not grow with the number of operations.
const FLOOR: usize = 2 << 20;
/// Taken beyond the need where possible, so that the cushion seldom has to grow.
const STEP: usize = 6 << 20;
/// What the queues and tables that one operation passes through may grow by, when each doubles.
const FOR_OPERATION: usize = 512;

/// Starts each mapping of the cushion.
struct Piece {
    next: *mut Piece,
    len: usize,
}

/// A stack that is only pushed to, or taken whole. So it needs no lock, which `fork` could copy held.
static PIECES: AtomicPtr<Piece> = AtomicPtr::new(ptr::null_mut());
/// Their total length.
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
    let missing = needed.saturating_sub(LEN.load(Relaxed)).max(size_of::<Piece>());
    let grown = add_piece(missing + STEP).or_else(|_| add_piece(missing));
    if !REFUSING.swap(grown.is_err(), Relaxed)
        && let Err(cause) = grown
    {
        log::error!("{}", Error::os("take on more operations", cause));
    }
    grown.map_err(|_| Status::NO_MEMORY)
}

fn add_piece(len: usize) -> rustix::io::Result<()> {
    let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::NORESERVE);
    // SAFETY: the kernel picks an unused range.
    let piece = unsafe { rustix::mm::mmap_anonymous(ptr::null_mut(), len, access, flags) }?.cast::<Piece>();
    LEN.fetch_add(len, Relaxed);
    let _ = PIECES.fetch_update(Release, Relaxed, |next| {
        // SAFETY: the mapping is ours alone until it is on the stack.
        unsafe { piece.write(Piece { next, len }) };
        Some(piece)
    });
    Ok(())
}

/// Gives the cushion back to the system.
#[cold]
pub fn release() {
    let mut piece = PIECES.swap(ptr::null_mut(), Acquire);
    while !piece.is_null() {
        // SAFETY: taking the stack has made its pieces ours, and nothing else refers to them.
        unsafe {
            let Piece { next, len } = piece.read();
            LEN.fetch_sub(len, Relaxed);
            let _ = rustix::mm::munmap(std::mem::replace(&mut piece, next).cast(), len);
        }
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
