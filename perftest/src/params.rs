//! The tests that exist, and the parameters that both sides of one share.

use std::ops::Range;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use rucx_ucp::ActiveSend;
use serde::{Deserialize, Serialize};

use crate::pattern::Pattern;
use crate::traffic::Kind;

/// Each with its default window.
const TESTS: [(&str, Kind, Pattern, usize); 15] = [
    ("tag_lat", Kind::Tag, Pattern::PingPong, 1),
    ("tag_bw", Kind::Tag, Pattern::Stream, 32),
    ("tag_sync_lat", Kind::TagSync, Pattern::PingPong, 1),
    ("tag_sync_bw", Kind::TagSync, Pattern::Stream, 32),
    ("ucp_put_lat", Kind::Put, Pattern::PingPong, 1),
    ("ucp_put_bw", Kind::Put, Pattern::Stream, 32),
    ("ucp_get", Kind::Get, Pattern::Stream, 1),
    ("ucp_add", Kind::Add, Pattern::Stream, 1),
    ("ucp_fadd", Kind::FetchAndAdd, Pattern::Stream, 1),
    ("ucp_swap", Kind::Swap, Pattern::Stream, 1),
    ("ucp_cswap", Kind::CompareAndSwap, Pattern::Stream, 1),
    ("stream_bw", Kind::Stream, Pattern::Stream, 1),
    ("stream_lat", Kind::Stream, Pattern::PingPong, 1),
    ("ucp_am_lat", Kind::Active, Pattern::PingPong, 1),
    ("ucp_am_bw", Kind::Active, Pattern::Stream, 32),
];

/// UCX's tests of its transport layer.
const UNSUPPORTED: &str = "am_lat put_lat add_lat get fadd swap cswap am_bw put_bw get_bw add_mr";

pub const SHARED_CANNOT_SLEEP: &str = "a shared worker cannot sleep; leave out -M multi, or -E sleep and -I";

const MAX_WINDOW: usize = 1 << 20;
const MAX_THREADS: usize = 256;
pub const MAX_PIECES: usize = 4096;

/// What is sent, and how.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub kind: Kind,
    pub pattern: Pattern,
}

impl Test {
    pub fn named(name: &str) -> Result<Self, String> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        TESTS.iter().find(|(known, ..)| is_it(known)).map(|&(_, kind, pattern, _)| Self { kind, pattern }).ok_or_else(
            || {
                let problem = match UNSUPPORTED.split(' ').any(is_it) {
                    true => "UCX's tests of its transport layer are not supported",
                    false => "there is no such test",
                };
                format!("{problem}; use one of {}", TESTS.map(|(known, ..)| known).join(", "))
            },
        )
    }

    /// `None` if there is no such test.
    fn default_window(self) -> Option<usize> {
        TESTS.iter().find(|&&(_, kind, pattern, _)| self == Self { kind, pattern }).map(|&(.., window)| window)
    }

    /// Whether an iteration waits for the peer.
    pub fn measures_latency(self) -> bool {
        self.pattern == Pattern::PingPong || self.kind.fetches()
    }
}

/// Whether a buffer is one run of memory, or one for each size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ValueEnum)]
pub enum Layout {
    Contig,
    Iov,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Params {
    pub test: Test,
    /// Of a message's pieces.
    pub sizes: Vec<usize>,
    /// From the start of one piece to that of the next. With zero, they adjoin.
    pub stride: usize,
    /// For sending and for receiving.
    pub layouts: [Layout; 2],
    pub header_size: usize,
    pub iterations: u64,
    pub warm_up: u64,
    /// How many operations may be incomplete.
    pub window: usize,
    pub threads: usize,
    /// Whether the threads of a side have one worker between them.
    pub shares_worker: bool,
    /// Whether the target of one-sided operations makes no progress while they come.
    pub target_is_away: bool,
    pub wildcard: bool,
    pub unexpected: bool,
    pub takes_stream_data: bool,
    /// Whether workers can sleep, and whether they do.
    pub wakeup: bool,
    pub sleeps: bool,
}

impl Params {
    /// UCX's defaults.
    pub fn new(test: Test) -> Self {
        Self {
            test,
            sizes: vec![8],
            stride: 0,
            layouts: [Layout::Contig; 2],
            header_size: 0,
            iterations: 1_000_000,
            warm_up: 10_000,
            window: test.default_window().unwrap_or(1),
            threads: 1,
            shares_worker: false,
            target_is_away: false,
            wildcard: false,
            unexpected: false,
            takes_stream_data: false,
            wakeup: false,
            sleeps: false,
        }
    }

    /// Of a whole message.
    pub fn size(&self) -> usize {
        self.sizes.iter().fold(0, |sum, &size| sum.saturating_add(size))
    }

    /// Where the pieces lie in their buffer.
    pub fn places(&self) -> impl Iterator<Item = Range<usize>> {
        self.sizes.iter().scan(0, |next: &mut usize, &size| {
            let start = std::mem::replace(next, next.saturating_add(self.stride.max(size)));
            Some(start..start.saturating_add(size))
        })
    }

    /// The length of a buffer that is in pieces, with the gaps between them.
    pub fn extent(&self) -> usize {
        self.places().last().map_or(0, |last| last.end)
    }

    /// Whether this host can run the test. Both sides ask, before they allocate anything.
    pub fn check(&self) -> Result<()> {
        let (&Self { test, window, threads, header_size, .. }, size) = (self, self.size());
        ensure!(test.default_window().is_some(), "there is no such test as {test:?}; -h lists the tests");
        ensure!((1..=MAX_WINDOW).contains(&window), "-O {window} is out of range; use 1 to {MAX_WINDOW}");
        ensure!((1..=MAX_THREADS).contains(&threads), "-T {threads} is out of range; use 1 to {MAX_THREADS}");
        ensure!(self.sizes.len() <= MAX_PIECES, "-s has too many sizes; give at most {MAX_PIECES}");
        ensure!(!self.shares_worker || !(self.wakeup || self.sleeps), SHARED_CANNOT_SLEEP);
        let max_header = ActiveSend::MAX_HEADER;
        ensure!(header_size <= max_header, "-H {header_size} is too long for a header; use at most {max_header}");
        let system = rustix::system::sysinfo();
        // No test has more than five buffers of a long message on a thread.
        let max_size = system.totalram as usize / 6 * system.mem_unit as usize / threads;
        ensure!(size <= max_size, "-s {size} is too large for this host's memory; use at most {max_size}");
        if self.stride > 0 {
            let (stride, longest) = (self.stride, self.sizes.iter().max().unwrap_or(&0));
            ensure!(stride >= *longest, "-i {stride} would overlap the pieces; use at least {longest}");
            ensure!(self.extent() <= max_size, "-i {stride} is too large for this host's memory; lower it");
        }
        if test.kind.is_atomic() {
            ensure!(size == 4 || size == 8, "an atomic cannot have {size} bytes; use -s 4 or -s 8");
            ensure!(self.layouts == [Layout::Contig; 2], "an atomic cannot be in pieces; leave out -D iov");
        }
        let needs_a_byte = test.kind == Kind::Stream || (test.kind == Kind::Put && test.pattern == Pattern::PingPong);
        ensure!(size > 0 || !needs_a_byte, "this test cannot tell when an empty message has arrived; use -s 1 or more");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_adjoin_or_start_a_stride_apart() {
        let params = |stride| Params { sizes: vec![2, 0, 5], stride, ..Params::new(Test::named("tag_bw").unwrap()) };
        assert_eq!(params(0).places().collect::<Vec<_>>(), [0..2, 2..2, 2..7]);
        assert_eq!(params(8).places().collect::<Vec<_>>(), [0..2, 8..8, 16..21]);
    }
}
