//! Parts of one vector, each with an owner of its own. No two overlap, and only they reach the vector's bytes.

use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use super::Pieces;
use crate::{Error, Result, Status};

/// Some bytes of a vector that has been [cut](Pieces::cut). The vector is freed with its last part.
pub struct Part {
    bytes: NonNull<[u8]>,
    _whole: Arc<Vec<u8>>,
}

// SAFETY: a part owns its bytes, as a vector does.
unsafe impl Send for Part {}
// SAFETY: as for `Send`.
unsafe impl Sync for Part {}

impl Pieces<Part> {
    /// The `ranges` of `whole`, which must ascend and not overlap. Nothing is copied.
    ///
    /// ```
    /// # use rucx_ucp::Pieces;
    /// let Pieces(column) = Pieces::cut(b"ab cd ef".to_vec(), [0..2, 6..8])?;
    /// assert_eq!([&column[0][..], &column[1][..]], [b"ab", b"ef"]);
    /// for wrong in [[0..2, 1..3], [0..2, 6..9], [0..2, 5..4]] {
    ///     assert!(Pieces::cut(vec![0; 8], wrong).is_err());
    /// }
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub fn cut(mut whole: Vec<u8>, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let (first, size) = (NonNull::from(&mut whole[..]).cast::<u8>(), whole.len());
        let (whole, mut free_from) = (Arc::new(whole), 0);
        let part = |Range { start, end }| {
            if ![free_from, start, end, size].is_sorted() {
                let message = format!("cannot cut {start}..{end} from {free_from}..{size}; give ranges that ascend");
                return Err(Error::new(Status::INVALID_PARAM, message));
            }
            free_from = end;
            // SAFETY: the range lies in the vector, whose bytes stay in place when it moves.
            let bytes = NonNull::slice_from_raw_parts(unsafe { first.add(start) }, end - start);
            Ok(Part { bytes, _whole: Arc::clone(&whole) })
        };
        ranges.into_iter().map(part).collect::<Result<_>>().map(Self)
    }
}

impl Deref for Part {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the part keeps the vector alive, and no other has these bytes.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Part {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`.
        unsafe { self.bytes.as_mut() }
    }
}
