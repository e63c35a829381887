//! What a test sends. A new operation needs a [`Traffic`], a [`Kind`], and its names in the table of tests.
//!
//! The two kinds of worker have calls of the same names, so the same files are compiled for each, with its `api`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[path = "."]
pub mod on_own_worker {
    mod active;
    mod atomic;
    mod away;
    mod buffers;
    mod choice;
    mod get;
    mod link;
    mod put;
    mod stream;
    mod tag;

    pub use self::link::Link;
    use super::{Kind, Traffic};

    mod api {
        pub use std::marker::Sized as Sendable;

        pub use rucx_ucp::{Endpoint, Fetching, Inbox, Reading, Receiving, RemoteKey, Sending, Worker};

        pub type Counted<T> = std::rc::Rc<T>;

        pub fn sleep(worker: &Worker) -> anyhow::Result<()> {
            Ok(worker.sleep()?)
        }
    }
}

#[path = "."]
#[allow(clippy::duplicate_mod)]
pub mod on_shared_worker {
    mod active;
    mod atomic;
    mod away;
    mod buffers;
    mod choice;
    mod get;
    mod link;
    mod put;
    mod stream;
    mod tag;

    pub use self::link::Link;
    use super::{Kind, Traffic};

    mod api {
        pub use std::marker::Send as Sendable;

        pub use rucx_ucp::shared::*;

        pub type Counted<T> = std::sync::Arc<T>;

        pub fn sleep(_: &Worker) -> anyhow::Result<()> {
            anyhow::bail!(crate::params::SHARED_CANNOT_SLEEP)
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Tag,
    TagSync,
    Put,
    Get,
    Add,
    FetchAndAdd,
    Swap,
    CompareAndSwap,
    Stream,
    Active,
}

impl Kind {
    pub fn description(self) -> &'static str {
        match self {
            Self::Tag => "tag match",
            Self::TagSync => "tag sync match",
            Self::Put => "put",
            Self::Get => "get",
            Self::Add => "atomic add",
            Self::FetchAndAdd => "atomic fetch-and-add",
            Self::Swap => "atomic swap",
            Self::CompareAndSwap => "atomic compare-and-swap",
            Self::Stream => "stream",
            Self::Active => "am",
        }
    }

    /// Whether an operation ends only with the target's answer.
    pub fn fetches(self) -> bool {
        matches!(self, Self::Get | Self::FetchAndAdd | Self::Swap | Self::CompareAndSwap)
    }

    pub fn is_one_sided(self) -> bool {
        matches!(self, Self::Put | Self::Get) || self.is_atomic()
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Add | Self::FetchAndAdd | Self::Swap | Self::CompareAndSwap)
    }
}

/// One side's messages, or one-sided operations.
pub trait Traffic {
    /// Starts one, within the window.
    fn send(&mut self) -> Result<()>;

    /// Waits for those that are incomplete.
    fn finish_sends(&mut self) -> Result<()>;

    /// Whether there is nothing to expect or to receive.
    fn has_passive_target(&self) -> bool {
        false
    }

    /// How many may be expected at once.
    fn receive_window(&self) -> usize {
        1
    }

    /// Gets ready for one more.
    fn expect(&mut self) {}

    /// Waits for the oldest one that is expected.
    fn receive(&mut self) -> Result<()> {
        Ok(())
    }

    /// Checks the data that the last round left, which had this many `iterations`.
    fn check_data(&mut self, iterations: u64) -> Result<()>;
}
