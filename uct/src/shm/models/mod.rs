//! Loom models. With the feature `loom`, this crate's `std` is the one in `uct/loom`.
//!
//! No thread waits in a loop. Each takes a few steps, and what must hold in the end is checked once all have ended.

mod claims;
mod doorbell;
mod ring;
mod side;

use std::model::{check, spawn};
