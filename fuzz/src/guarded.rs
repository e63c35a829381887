//! A buffer between guard bytes.

use std::ptr::NonNull;

use crate::input::MAX_SIZE;

const GUARD: usize = 256;
static BLANK: [u8; MAX_SIZE + 2 * GUARD] = [0xa5; _];

/// The library uses it through pointers, so it is looked at only while no operation may write it.
pub struct Guarded(NonNull<[u8]>);

impl Guarded {
    pub fn new(len: usize) -> Self {
        Self(NonNull::from(Box::leak(Box::<[u8]>::from(&BLANK[..len + 2 * GUARD]))))
    }

    pub fn inside(&self) -> NonNull<[u8]> {
        // SAFETY: the allocation is longer than one guard.
        NonNull::slice_from_raw_parts(unsafe { self.0.cast().add(GUARD) }, self.0.len() - 2 * GUARD)
    }

    /// Checks the guards, and makes the inside blank again.
    pub fn reclaim(&mut self) {
        // SAFETY: the promise of the type.
        unsafe { self.inside().as_mut() }.copy_from_slice(&BLANK[..self.inside().len()]);
        self.assert_blank("a write has gone past the end of its buffer");
    }

    pub fn assert_blank(&self, complaint: &str) {
        // SAFETY: the promise of the type.
        assert!(unsafe { self.0.as_ref() } == &BLANK[..self.0.len()], "{complaint}");
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: it came from a box.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
