//! The tests that exist, and the parameters that both sides of one share.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::pattern::Pattern;
use crate::traffic::Kind;

const TESTS: [(&str, Test); 4] = [
    ("tag_lat", Test { kind: Kind::Tag, pattern: Pattern::PingPong }),
    ("tag_bw", Test { kind: Kind::Tag, pattern: Pattern::Stream }),
    ("tag_sync_lat", Test { kind: Kind::TagSync, pattern: Pattern::PingPong }),
    ("tag_sync_bw", Test { kind: Kind::TagSync, pattern: Pattern::Stream }),
];

/// UCX's other tests.
const UNSUPPORTED: &str = "am_lat put_lat add_lat get fadd swap cswap am_bw put_bw get_bw add_mr ucp_put_lat \
    ucp_put_bw ucp_get ucp_add ucp_fadd ucp_swap ucp_cswap stream_bw stream_lat ucp_am_lat ucp_am_bw";

const MAX_WINDOW: usize = 1 << 20;

/// What is sent, and how.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub kind: Kind,
    pub pattern: Pattern,
}

impl Test {
    pub fn named(name: &str) -> Result<Self, String> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        TESTS.iter().find(|(known, _)| is_it(known)).map(|(_, test)| *test).ok_or_else(|| {
            let problem = match UNSUPPORTED.split(' ').any(is_it) {
                true => "this test of UCX is not supported",
                false => "there is no such test",
            };
            format!("{problem}; use one of {}", TESTS.map(|(known, _)| known).join(", "))
        })
    }

    pub fn default_window(self) -> usize {
        match self.pattern {
            Pattern::PingPong => 1,
            Pattern::Stream => 32,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Params {
    pub test: Test,
    pub size: usize,
    pub iterations: u64,
    pub warm_up: u64,
    /// How many sends may be incomplete.
    pub window: usize,
    pub wildcard: bool,
    pub unexpected: bool,
}

impl Params {
    /// Whether this host can run the test. Both sides ask, before they allocate anything.
    pub fn check(&self) -> Result<()> {
        let Self { size, window, .. } = *self;
        ensure!((1..=MAX_WINDOW).contains(&window), "-O {window} is out of range; use 1 to {MAX_WINDOW}");
        let system = rustix::system::sysinfo();
        // One buffer to send from and two to receive into, with room to spare.
        let max_size = system.totalram as usize / 4 * system.mem_unit as usize;
        ensure!(size <= max_size, "-s {size} is too large for this host's memory; use at most {max_size}");
        Ok(())
    }
}
