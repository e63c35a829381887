//! Waiting for the peer without outliving it, and the signals that frame a round of traffic.

use anyhow::{Result, anyhow, bail};
use rucx_ucp::{Access, Region};

use super::api::{self, Endpoint, RemoteKey, Worker};
use crate::link::{Connection, Side, Signal};
use crate::params::Params;
use crate::pattern::Rounds;

/// Empty polls between looks at the endpoint, which would otherwise delay every message a little, and between offers
/// of the processor.
const POLLS_PER_CHECK: u32 = 256;

/// How to pass the time.
#[derive(Clone, Copy, PartialEq)]
enum Meanwhile {
    Poll,
    Sleep,
    /// The async thread has to do all the work.
    StayAway,
}

pub struct Link {
    pub endpoint: Endpoint,
    pub side: Side,
    /// Tells apart the messages of the links on one worker.
    pub number: u16,
}

impl Link {
    /// The bits of a tag that hold a link's number.
    pub const NUMBER_MASK: u64 = u64::MAX << 32;

    pub fn tag(&self, tag: u64) -> u64 {
        (u64::from(self.number) << 32) | tag
    }

    #[inline(always)]
    pub fn worker(&self) -> &Worker {
        self.endpoint.worker()
    }

    /// Makes progress until `attempt` gives something, or the peer is lost.
    #[inline(always)]
    pub fn wait_for<T>(&self, attempt: impl FnMut() -> Option<T>) -> Result<T> {
        self.wait(if self.side.sleeps { Meanwhile::Sleep } else { Meanwhile::Poll }, attempt)
    }

    #[inline(always)]
    pub fn wait_until(&self, condition: impl Fn() -> bool) -> Result<()> {
        self.wait_for(|| condition().then_some(()))
    }

    /// For the effect of a one-sided operation, which would not end a sleep.
    #[inline(always)]
    pub fn poll_until(&self, mut condition: impl FnMut() -> bool) -> Result<()> {
        self.wait(if self.side.is_away { Meanwhile::StayAway } else { Meanwhile::Poll }, || condition().then_some(()))
    }

    #[inline(always)]
    fn wait<T>(&self, meanwhile: Meanwhile, mut attempt: impl FnMut() -> Option<T>) -> Result<T> {
        let sleeps = meanwhile == Meanwhile::Sleep;
        let (patience, mut idle) = (if sleeps { 1 } else { POLLS_PER_CHECK }, 0);
        loop {
            if let Some(found) = attempt() {
                return Ok(found);
            }
            if idle == patience {
                idle = 0;
                if let Some(message) = self.side.failure.get() {
                    bail!("{message}");
                }
                match self.endpoint.failure() {
                    Some(error) => return attempt().ok_or(error.into()),
                    None if sleeps => api::sleep(self.worker())?,
                    None => std::thread::yield_now(),
                }
            }
            idle = if meanwhile != Meanwhile::StayAway && self.worker().progress() { 0 } else { idle + 1 };
        }
    }

    /// A new region of ours, and the key to the one that the peer makes meanwhile.
    pub fn swap_regions(&self, size: usize) -> Result<(Region, RemoteKey)> {
        let region = Region::allocate(&self.side.context, size, Access::all())?;
        let sending = self.endpoint.start_send(self.tag(Signal::Key as u64), region.key());
        let (_, key) = self.wait_for(|| self.worker().probe(self.tag(Signal::Key as u64)))?;
        let key = self.endpoint.unpack_key(&key.into_vec()?)?;
        sending.wait().0?;
        Ok((region, key))
    }
}

impl Connection for Link {
    fn prepare(&self, params: &Params) -> Result<Box<dyn Rounds + '_>> {
        super::choice::prepare(self, params)
    }

    fn signal(&self, signal: Signal, value: u64) -> Result<()> {
        Ok(self.endpoint.start_send(self.tag(signal as u64), value.to_le_bytes().to_vec()).wait().0?)
    }

    fn await_signal(&self, signal: Signal) -> Result<u64> {
        let (_, payload) = self.wait_for(|| self.worker().probe(self.tag(signal as u64)))?;
        let value = payload.into_vec()?.try_into();
        value
            .map(u64::from_le_bytes)
            .map_err(|_| anyhow!("a signal has the wrong length; run one version on both sides"))
    }

    fn await_departure(&self) {
        _ = self.wait_until(|| false);
    }

    fn is_lost(&self) -> bool {
        self.endpoint.failure().is_some()
    }

    fn transport(&self) -> &'static str {
        self.endpoint.transport()
    }
}
