//! Waiting for the peer without outliving it, and the signals that frame a round of traffic.

use anyhow::Result;
use rucx_ucp::{Access, Context, Endpoint, Region, RemoteKey, Waiting, Worker};

use crate::params::Params;

/// Empty polls between looks at the endpoint, which would otherwise delay every message a little, and between offers
/// of the processor.
const POLLS_PER_CHECK: u32 = 256;

/// The tags of signals. One is sent only when all earlier traffic has its receive, so no wildcard takes it.
#[derive(Clone, Copy)]
pub enum Signal {
    /// From the initiator: how many iterations follow, or zero at the end of the test.
    Round = 1,
    /// From the responder: it has checked the last round's data, and waits for the next.
    Ready,
    /// From the responder: the round's last message has arrived.
    Arrived,
    /// From both, before the first round: the key to the sender's region.
    Key,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Initiator,
    Responder,
    /// The endpoint leads to its own worker.
    Both,
}

pub struct Link {
    pub endpoint: Endpoint,
    pub role: Role,
    context: Context,
    sleeps: bool,
}

impl Link {
    /// `peer` is told the address of a new worker, and gives that of the peer's.
    pub fn new(
        context: &Context,
        params: &Params,
        role: Role,
        peer: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        let waiting = if params.wakeup || params.sleeps { Waiting::Sleep } else { Waiting::Poll };
        let worker = Worker::with_waiting(context, waiting)?;
        let endpoint = worker.connect(&peer(worker.address())?)?;
        Ok(Self { endpoint, role, context: context.clone(), sleeps: params.sleeps })
    }

    #[inline(always)]
    pub fn worker(&self) -> &Worker {
        self.endpoint.worker()
    }

    /// Makes progress until `attempt` gives something, or the peer is lost.
    #[inline(always)]
    pub fn wait_for<T>(&self, attempt: impl FnMut() -> Option<T>) -> Result<T> {
        self.wait(self.sleeps, attempt)
    }

    #[inline(always)]
    pub fn wait_until(&self, condition: impl Fn() -> bool) -> Result<()> {
        self.wait_for(|| condition().then_some(()))
    }

    /// For a condition that would not end a sleep.
    #[inline(always)]
    pub fn poll_until(&self, mut condition: impl FnMut() -> bool) -> Result<()> {
        self.wait(false, || condition().then_some(()))
    }

    #[inline(always)]
    fn wait<T>(&self, sleeps: bool, mut attempt: impl FnMut() -> Option<T>) -> Result<T> {
        let (patience, mut idle) = (if sleeps { 1 } else { POLLS_PER_CHECK }, 0);
        loop {
            if let Some(found) = attempt() {
                return Ok(found);
            }
            if idle == patience {
                idle = 0;
                match self.endpoint.failure() {
                    Some(error) => return attempt().ok_or(error.into()),
                    None if sleeps => self.worker().sleep()?,
                    None => std::thread::yield_now(),
                }
            }
            idle = if self.worker().progress() { 0 } else { idle + 1 };
        }
    }

    pub fn signal(&self, signal: Signal, value: u64) -> Result<()> {
        Ok(self.endpoint.send(signal as u64, &value.to_le_bytes())?)
    }

    pub fn await_signal(&self, signal: Signal) -> Result<u64> {
        let (mut value, (_, payload)) = ([0; 8], self.wait_for(|| self.worker().probe(signal as u64))?);
        payload.receive(&mut value)?;
        Ok(u64::from_le_bytes(value))
    }

    /// A new region of ours, and the key to the one that the peer makes meanwhile.
    pub fn swap_regions(&self, size: usize) -> Result<(Region, RemoteKey)> {
        let region = Region::allocate(&self.context, size, Access::all())?;
        let sending = self.endpoint.start_send(Signal::Key as u64, region.key());
        let (_, key) = self.wait_for(|| self.worker().probe(Signal::Key as u64))?;
        let key = self.endpoint.unpack_key(&key.into_vec()?)?;
        sending.wait().0?;
        Ok((region, key))
    }
}
