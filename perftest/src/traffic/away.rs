//! Keeps a passive target from making progress during a round. No message would reach it, so an atomic calls it back.

use std::sync::atomic::Ordering::Acquire;

use anyhow::Result;
use rucx_ucp::{Atomic, Region};

use super::Traffic;
use super::api::RemoteKey;
use super::link::Link;

pub struct WhileAway<'a, T> {
    link: &'a Link,
    traffic: T,
    /// The target's counts the rounds that the initiator has finished.
    region: Region,
    key: RemoteKey,
    rounds: u64,
}

impl<'a, T> WhileAway<'a, T> {
    pub fn new(link: &'a Link, traffic: T) -> Result<Self> {
        let (region, key) = link.swap_regions(size_of::<u64>())?;
        Ok(Self { link, traffic, region, key, rounds: 0 })
    }
}

impl<T: Traffic> Traffic for WhileAway<'_, T> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        self.traffic.send()
    }

    fn finish_sends(&mut self) -> Result<()> {
        self.rounds += 1;
        if self.link.side.is_away {
            let finished = self.region.atomic_u64(0)?;
            return self.link.poll_until(|| finished.load(Acquire) == self.rounds);
        }
        self.traffic.finish_sends()?;
        self.key.post(0, Atomic::Add(1_u64))?;
        Ok(self.link.endpoint.start_flush().wait()?)
    }

    fn has_passive_target(&self) -> bool {
        true
    }

    fn check_data(&mut self, iterations: u64) -> Result<()> {
        self.traffic.check_data(iterations)
    }
}
