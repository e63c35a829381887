//! Waiting for the peer without outliving it, and the signals that frame a round of traffic.

use anyhow::Result;
use rucx_ucp::{Endpoint, Worker};

/// Polls between looks at the endpoint, which would otherwise delay every message a little.
const POLLS_PER_CHECK: u32 = 1024;

/// The tags of signals. One is sent only when all earlier traffic has its receive, so no wildcard takes it.
#[derive(Clone, Copy)]
pub enum Signal {
    /// From the initiator: how many iterations follow, or zero at the end of the test.
    Round = 1,
    /// From the responder: it has checked the last round's data, and waits for the next.
    Ready,
    /// From the responder: the round's last message has arrived.
    Arrived,
}

pub struct Link {
    pub endpoint: Endpoint,
}

impl Link {
    #[inline(always)]
    pub fn worker(&self) -> &Worker {
        self.endpoint.worker()
    }

    /// Makes progress until `condition` holds, or the peer is lost.
    #[inline(always)]
    pub fn wait_until(&self, condition: impl Fn() -> bool) -> Result<()> {
        if condition() {
            return Ok(());
        }
        let mut polls = 0_u32;
        self.worker().progress_until(|| {
            polls = polls.wrapping_add(1);
            condition() || (polls.is_multiple_of(POLLS_PER_CHECK) && self.endpoint.failure().is_some())
        });
        if condition() { Ok(()) } else { self.endpoint.failure().map_or(Ok(()), |error| Err(error.into())) }
    }

    pub fn signal(&self, signal: Signal, value: u64) -> Result<()> {
        Ok(self.endpoint.send(signal as u64, &value.to_le_bytes())?)
    }

    pub fn await_signal(&self, signal: Signal) -> Result<u64> {
        self.wait_until(|| self.worker().peek(signal as u64).is_some())?;
        let mut value = [0; 8];
        self.worker().receive(signal as u64, &mut value)?;
        Ok(u64::from_le_bytes(value))
    }
}
