//! What a test sends. A new operation needs a [`Traffic`], a [`Kind`], and its names in the table of tests.

mod active;
mod atomic;
mod buffers;
mod get;
mod put;
mod stream;
mod tag;

use std::rc::Rc;

use anyhow::Result;
use rucx_ucp::Pieces;
use serde::{Deserialize, Serialize};

use self::buffers::{Message, Room};
use crate::link::Link;
use crate::params::{Layout, Params};
use crate::pattern::Rounds;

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

/// Allocates the buffers of a test. Only whole rounds are behind the `dyn`, so no message pays for it.
pub fn prepare<'a>(link: &'a Link, params: &Params) -> Result<Box<dyn Rounds + 'a>> {
    match params.layouts {
        [Layout::Contig, Layout::Contig] => prepare_with::<Rc<[u8]>, Vec<u8>>(link, params),
        [Layout::Contig, Layout::Iov] => prepare_with::<Rc<[u8]>, Pieces<Vec<u8>>>(link, params),
        [Layout::Iov, Layout::Contig] => prepare_with::<Pieces<Rc<[u8]>>, Vec<u8>>(link, params),
        [Layout::Iov, Layout::Iov] => prepare_with::<Pieces<Rc<[u8]>>, Pieces<Vec<u8>>>(link, params),
    }
}

fn prepare_with<'a, M: Message, R: Room>(link: &'a Link, params: &Params) -> Result<Box<dyn Rounds + 'a>> {
    Ok(match params.test.kind {
        Kind::Tag => Box::new(tag::Tagged::<M, R, false>::new(link, params)),
        Kind::TagSync => Box::new(tag::Tagged::<M, R, true>::new(link, params)),
        Kind::Put => Box::new(put::Puts::<M>::new(link, params)?),
        Kind::Get => Box::new(get::Gets::<R>::new(link, params)?),
        Kind::Stream => Box::new(stream::Streamed::<M, R>::new(link, params)),
        Kind::Active => Box::new(active::Active::<M, R>::new(link, params)),
        Kind::Add | Kind::FetchAndAdd | Kind::Swap | Kind::CompareAndSwap => match params.size() {
            4 => Box::new(atomic::Atomics::<u32>::new(link, params)?),
            _ => Box::new(atomic::Atomics::<u64>::new(link, params)?),
        },
    })
}
