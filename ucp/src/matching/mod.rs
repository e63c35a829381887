//! Tag matching in MPI's order, at a cost that does not grow with the depth of the queues.
//!
//! Both queues are plain lists as long as matches are found near the front. A search that has to go further moves
//! what it passes into one hash table for each mask, so no entry is passed twice.

mod list;
mod posted;
mod table;
#[cfg(test)]
mod tests;
mod unexpected;

pub use posted::{Posted, Receive};
pub use unexpected::Unexpected;

/// Up to this many entries, comparing is cheaper than hashing.
const SHORT: usize = 8;

/// Which tags a receive accepts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pattern {
    /// The bits wanted.
    pub tag: u64,
    /// The bits that count.
    pub mask: u64,
}

impl Pattern {
    #[inline(always)]
    fn accepts(self, tag: u64) -> bool {
        (self.tag ^ tag) & self.mask == 0
    }
}
