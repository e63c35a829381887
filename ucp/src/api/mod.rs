//! The safe API: ownership rules around [`raw`](crate::raw).
//!
//! - The raw worker lives in an `Rc` that every handle shares, so it neither moves nor goes first.
//! - A borrowed buffer is lent only inside a call that waits for its request, on return and on unwind.
//! - An owned buffer stays with its operation, or with the worker once that is dropped, until its request has ended.

mod active;
mod atomic;
mod attempt;
mod buffer;
mod detached;
mod driver;
mod endpoint;
mod flush;
mod inbox;
mod key;
mod listener;
#[cfg(feature = "tokio")]
mod on_tokio;
mod operation;
mod part;
mod payload;
mod pieces;
mod reading;
mod receive;
mod region;
mod send;
pub mod shared;
mod stream;
mod tasks;
mod wait;
mod worker;

pub use active::{ActiveMessage, ActiveSend};
pub use atomic::{Atomic, Fetching, Word};
pub use buffer::{ReceiveBuffer, SendBuffer};
pub use endpoint::Endpoint;
pub use flush::Flushing;
pub use inbox::{Inbox, Letter};
pub use key::RemoteKey;
pub use listener::{Client, ClientOptions, Listener};
pub use part::Part;
pub use payload::Payload;
pub use pieces::{Gather, Pieces, Scatter};
pub use reading::Reading;
pub use receive::Receiving;
pub use region::Region;
pub use send::Sending;
pub use wait::{Waiting, WorkerWaker};
pub use worker::Worker;
