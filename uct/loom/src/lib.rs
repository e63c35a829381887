//! The standard library, with loom behind `AtomicU64` and `fence`. The feature `loom` of `rucx-uct` links this under
//! the name `std`, so its models run the product's source as it stands, on real mappings.

pub mod model;
mod word;

pub use std::*;

/// As the standard library's.
pub mod sync {
    pub use std::sync::*;

    /// As the standard library's, outside a [model](crate::model).
    pub mod atomic {
        pub use std::sync::atomic::*;

        pub use crate::word::{AtomicU64, fence};
    }
}
