//! Atomics. Each kind counts the word up by one, so every old value and the final one can be checked.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Result, ensure};
use rucx_ucp::{Atomic, Region, Word};

use super::api::{Fetching, RemoteKey};
use super::buffers::FAULT;
use super::link::Link;
use super::{Kind, Traffic};
use crate::link::Role;
use crate::params::Params;

pub trait Counter: Word + PartialEq + Send {
    fn wrapping(count: u64) -> Self;
    fn load(region: &Region) -> Result<Self>;
}

impl Counter for u32 {
    fn wrapping(count: u64) -> Self {
        count as Self
    }

    fn load(region: &Region) -> Result<Self> {
        Ok(region.atomic_u32(0)?.load(SeqCst))
    }
}

impl Counter for u64 {
    fn wrapping(count: u64) -> Self {
        count
    }

    fn load(region: &Region) -> Result<Self> {
        Ok(region.atomic_u64(0)?.load(SeqCst))
    }
}

pub struct Atomics<'a, W> {
    link: &'a Link,
    region: Region,
    key: RemoteKey,
    kind: Kind,
    window: usize,
    started: u64,
    /// The iterations of all rounds that have ended.
    applied: u64,
    incomplete: VecDeque<Fetching<W>>,
}

impl<'a, W: Counter> Atomics<'a, W> {
    pub fn new(link: &'a Link, params: &Params) -> Result<Self> {
        let ((region, key), kind, window) = (link.swap_regions(params.size())?, params.test.kind, params.window);
        Ok(Self { link, region, key, kind, window, started: 0, applied: 0, incomplete: VecDeque::new() })
    }

    #[inline(always)]
    fn finish_oldest(&mut self) -> Result<()> {
        let expected = W::wrapping(self.started - self.incomplete.len() as u64);
        let Some(fetching) = self.incomplete.pop_front() else { return Ok(()) };
        self.link.wait_until(|| fetching.is_done())?;
        ensure!(fetching.wait()? == expected, "an atomic fetched the wrong value; {FAULT}");
        Ok(())
    }
}

impl<W: Counter> Traffic for Atomics<'_, W> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        let (one, expected, new) = (W::wrapping(1), W::wrapping(self.started), W::wrapping(self.started + 1));
        self.started += 1;
        let atomic = match self.kind {
            Kind::Add => return Ok(self.key.post(0, Atomic::Add(one))?),
            Kind::Swap => Atomic::Swap(new),
            Kind::CompareAndSwap => Atomic::CompareAndSwap { expected, new },
            _ => Atomic::Add(one),
        };
        self.incomplete.push_back(self.key.start_fetch(0, atomic));
        if self.incomplete.len() == self.window { self.finish_oldest() } else { Ok(()) }
    }

    fn finish_sends(&mut self) -> Result<()> {
        (0..self.incomplete.len()).try_for_each(|_| self.finish_oldest())?;
        Ok(self.link.endpoint.start_flush().wait()?)
    }

    fn has_passive_target(&self) -> bool {
        true
    }

    fn check_data(&mut self, iterations: u64) -> Result<()> {
        self.applied += iterations;
        let is_right = self.link.side.role == Role::Initiator || W::load(&self.region)? == W::wrapping(self.applied);
        ensure!(is_right, "{} atomics left the wrong value; {FAULT}", self.applied);
        Ok(())
    }
}
