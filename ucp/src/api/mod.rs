//! The safe API: ownership rules around [`raw`](crate::raw).
//!
//! - The raw worker lives in an `Rc` that every handle shares, so it neither moves nor goes first.
//! - A borrowed buffer is lent only inside a call that waits for its request, on return and on unwind.
//! - An owned buffer stays with its operation, or with the worker once that is dropped, until its request has ended.

mod active;
mod buffer;
mod detached;
mod endpoint;
mod operation;
mod payload;
mod receive;
mod send;
mod worker;

pub use active::{ActiveMessage, ActiveSend};
pub use buffer::{ReceiveBuffer, SendBuffer};
pub use endpoint::Endpoint;
pub use payload::Payload;
pub use receive::Receiving;
pub use send::Sending;
pub use worker::Worker;
