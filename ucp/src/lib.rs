//! The protocols of rucx and their Rust API: tagged and active messages over any transport.

mod context;
mod engine;
mod matching;
pub mod raw;

pub use context::Context;
pub use rucx_ucs::settings::Settings;
pub use rucx_ucs::{Error, Result, Status};
pub use rucx_uct::{Reach, Resource};
