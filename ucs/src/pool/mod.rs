//! Pools that reuse storage, so that steady traffic allocates nothing.

mod slab;
mod slots;

pub use slab::{Key, Slab};
pub use slots::SlotPool;
