//! What a test sends. A new operation needs a [`Traffic`], a [`Kind`], and its names in the table of tests.

mod tag;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::link::Link;
use crate::params::Params;
use crate::pattern::Rounds;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Tag,
    TagSync,
}

impl Kind {
    pub fn description(self) -> &'static str {
        match self {
            Self::Tag => "tag match",
            Self::TagSync => "tag sync match",
        }
    }
}

/// One side's messages.
pub trait Traffic {
    /// Starts to send one, once the window has room.
    fn send(&mut self) -> Result<()>;

    /// Waits for the sends that are incomplete.
    fn finish_sends(&mut self) -> Result<()>;

    /// How many may be expected at once.
    fn receive_window(&self) -> usize;

    /// Gets ready for one more.
    fn expect(&mut self);

    /// Waits for the oldest one that is expected.
    fn receive(&mut self) -> Result<()>;

    /// Checks the data that the last round left, and wipes it.
    fn check_data(&mut self) -> Result<()>;
}

/// Allocates the buffers of a test. Only whole rounds are behind the `dyn`, so no message pays for it.
pub fn prepare<'a>(link: &'a Link, params: &Params) -> Box<dyn Rounds + 'a> {
    match params.test.kind {
        Kind::Tag => Box::new(tag::Tagged::<false>::new(link, params)),
        Kind::TagSync => Box::new(tag::Tagged::<true>::new(link, params)),
    }
}
