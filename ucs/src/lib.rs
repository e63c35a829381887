//! Shared utilities of rucx: status codes, settings, logging, pools and the async thread.

pub mod logging;
pub mod settings;
mod status;

pub use status::{Error, Result, Status};
