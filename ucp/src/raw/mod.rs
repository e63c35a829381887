//! The core that the C ABI and the safe API share. It works on the caller's pointers, as UCX does.
//!
//! An operation is given a [`Request`] and returns a status. If that is [`Status::IN_PROGRESS`](crate::Status), the
//! request completes later, exactly once, and its callback runs inside [`Worker::progress`]. Any other status is the
//! result, and no callback runs. Buffers stay untouched by the caller until then.

mod active;
mod buffer;
mod endpoint;
mod listener;
pub(crate) mod memory;
mod one_sided;
mod request;
mod sleep;
mod stream;
mod tag;
mod worker;

pub use active::{ActiveMessage, ActivePayload, ActiveSend, Delivered, Offered};
pub use buffer::{Iov, Pack, Sink, Source, Unpack};
pub use endpoint::{Endpoint, ErrorHandler};
pub use listener::{Handler as ListenerHandler, Listener};
pub use memory::{Access, Memory, RemoteKey};
pub use request::{Callback, Completion, Request, RequestLayout, TagInfo};
pub use rucx_uct::{Address, Alarm, Identity, Visitor};
pub use tag::{Message, SendMode};
pub use worker::{Options, Threads, Worker};

pub use crate::engine::{Atomic, AtomicOp, Protocol, ShortBytes, Width};
pub use crate::matching::Pattern;
