//! Shared utilities of rucx: status codes, settings, logging, pools and the async thread.

pub mod arch;
pub mod async_thread;
pub mod callback_queue;
pub mod fork;
pub mod lend;
pub mod logging;
pub mod pool;
pub mod settings;
mod status;

pub use status::{Error, Result, Status};
