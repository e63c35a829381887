//! The protocols of rucx and their Rust API: messages, streams and one-sided operations over any transport.
//!
//! A [`Context`] picks the transports. A [`Worker`] receives, and sends through an [`Endpoint`] for each peer. Calls
//! that block borrow their buffer. Those named `start_*` own it, and return a future that gives it back with the
//! result: `wait` for it, or await it in [`Worker::block_on`] or, with the feature `tokio`, in `Worker::on_tokio`.
//!
//! ```
//! use rucx_ucp::{Context, Settings, Worker};
//!
//! let mut settings = Settings::default();
//! settings.set("TLS", "sm,self")?;
//! let context = Context::new(settings)?;
//! let worker = Worker::new(&context)?;
//!
//! let address = worker.address();
//! let sender = std::thread::spawn(move || {
//!     let endpoint = Worker::new(&context)?.connect(&address)?;
//!     endpoint.send_sync(7, b"hello")
//! });
//!
//! let (result, buffer) = worker.start_receive(7, vec![0; 64]).wait();
//! assert_eq!(&buffer[..result?.len], b"hello");
//! sender.join().unwrap()?;
//! # Ok::<(), rucx_ucp::Error>(())
//! ```

mod api;
mod census;
mod context;
mod engine;
#[cfg(fuzzing)]
pub mod fuzzing;
mod matching;
pub mod raw;
pub mod snapshot;

pub use api::*;
pub use context::Context;
pub use raw::{Access, Pattern, TagInfo};
pub use rucx_ucs::settings::Settings;
pub use rucx_ucs::{Error, Result, Status};
pub use rucx_uct::{Reach, Resource};
