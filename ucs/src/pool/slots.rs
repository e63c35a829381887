//! Equal pieces of raw memory whose size is known only at run time.
//!
//! - Slots never move, and live until the pool is dropped.
//! - A free slot lends its first word to the free list. The rest of it survives reuse untouched.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

const SLOTS_IN_CHUNK: usize = 32;
/// A slot starts a cache line, so a small one costs only one.
const ALIGN: usize = 64;

type Next = Option<NonNull<u8>>;

/// A pool for one thread at a time.
pub struct SlotPool {
    free: Cell<Next>,
    chunks: RefCell<Vec<NonNull<u8>>>,
    chunk: Layout,
}

impl SlotPool {
    /// An empty pool of slots of at least `size` bytes, or `None` if that is beyond the address space.
    pub fn new(size: usize) -> Option<Self> {
        let stride = size.max(size_of::<Next>()).checked_next_multiple_of(ALIGN)?;
        let chunk = Layout::from_size_align(stride.checked_mul(SLOTS_IN_CHUNK)?, ALIGN).ok()?;
        Some(Self { free: Cell::new(None), chunks: RefCell::default(), chunk })
    }

    /// A free slot, or `None` if the pool must [grow](Self::grow) first.
    #[inline(always)]
    pub fn take(&self) -> Option<NonNull<u8>> {
        let slot = self.free.get()?;
        // SAFETY: `put` wrote this word, and nobody else uses a free slot.
        self.free.set(unsafe { slot.cast::<Next>().read() });
        Some(slot)
    }

    /// Makes `slot` free.
    ///
    /// # Safety
    /// `slot` belongs to this pool, is not free, and is no longer in use.
    #[inline(always)]
    pub unsafe fn put(&self, slot: NonNull<u8>) {
        // SAFETY: a slot is aligned and holds at least this word, and the caller has given it up.
        unsafe { slot.cast::<Next>().write(self.free.replace(Some(slot))) };
    }

    /// Adds zeroed slots, showing each to `prepare` first. Returns `false` if memory has run out.
    pub fn grow(&self, mut prepare: impl FnMut(NonNull<u8>)) -> bool {
        // SAFETY: the layout is not empty.
        let Some(chunk) = NonNull::new(unsafe { alloc::alloc_zeroed(self.chunk) }) else { return false };
        self.chunks.borrow_mut().push(chunk);
        for slot in self.slots_of(chunk).rev() {
            prepare(slot);
            // SAFETY: the slot is new.
            unsafe { self.put(slot) };
        }
        true
    }

    /// How many slots there are, free or not.
    pub fn capacity(&self) -> usize {
        self.chunks.borrow().len() * SLOTS_IN_CHUNK
    }

    /// Every slot, free or not.
    pub fn slots(&self) -> Vec<NonNull<u8>> {
        self.chunks.borrow().iter().flat_map(|&chunk| self.slots_of(chunk)).collect()
    }

    fn slots_of(&self, chunk: NonNull<u8>) -> impl DoubleEndedIterator<Item = NonNull<u8>> + use<> {
        let stride = self.chunk.size() / SLOTS_IN_CHUNK;
        // SAFETY: the chunk holds this many strides.
        (0..SLOTS_IN_CHUNK).map(move |index| unsafe { chunk.add(index * stride) })
    }
}

impl Drop for SlotPool {
    fn drop(&mut self) {
        for chunk in self.chunks.take() {
            // SAFETY: `grow` allocated the chunk with this layout.
            unsafe { alloc::dealloc(chunk.as_ptr(), self.chunk) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_keeps_its_contents_through_reuse() {
        let pool = SlotPool::new(100).unwrap();
        assert_eq!(pool.take(), None);
        // SAFETY: slots hold 100 bytes, and this one is put back only once.
        unsafe {
            assert!(pool.grow(|slot| slot.add(99).write(7)));
            let slot = pool.take().unwrap();
            pool.put(slot);
            assert_eq!(pool.take(), Some(slot));
            assert_eq!(slot.add(99).read(), 7);
        }
        assert_eq!(std::iter::from_fn(|| pool.take()).count() + 1, pool.slots().len());
    }

    #[test]
    fn an_absurd_size_is_refused() {
        assert!(SlotPool::new(usize::MAX / 2).is_none());
    }
}
