//! Each thread's connection to its peer, whichever kind of worker it is on.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rucx_ucp::{Context, Waiting, Worker, shared};

use crate::params::Params;
use crate::pattern::Rounds;
use crate::traffic::{on_own_worker, on_shared_worker};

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

/// What happens between rounds. Only whole rounds are behind a `dyn`, so no message pays for it.
pub trait Connection {
    /// Allocates the buffers of a test.
    fn prepare(&self, params: &Params) -> Result<Box<dyn Rounds + '_>>;
    fn signal(&self, signal: Signal, value: u64) -> Result<()>;
    fn await_signal(&self, signal: Signal) -> Result<u64>;
    fn await_departure(&self);
    fn is_lost(&self) -> bool;
    fn transport(&self) -> &'static str;
}

/// What the links of one side have in common.
#[derive(Clone)]
pub struct Side {
    pub context: Context,
    pub role: Role,
    pub sleeps: bool,
    /// Whether it waits for one-sided operations without making progress.
    pub is_away: bool,
    /// The first error on a shared worker. That outlives a thread, so the peer would not see the thread go.
    pub failure: Arc<OnceLock<String>>,
}

/// Makes the links of one side of a test.
pub struct Links {
    side: Side,
    waiting: Waiting,
    shared: Option<shared::Worker>,
    opened: AtomicU16,
}

impl Links {
    pub fn new(context: &Context, params: &Params, role: Role) -> Result<Self> {
        let is_away = params.target_is_away && role == Role::Responder;
        Ok(Self {
            side: Side { context: context.clone(), role, sleeps: params.sleeps, is_away, failure: Arc::default() },
            waiting: if params.wakeup || params.sleeps { Waiting::Sleep } else { Waiting::Poll },
            shared: params.shares_worker.then(|| shared::Worker::new(context)).transpose()?,
            opened: AtomicU16::new(0),
        })
    }

    /// `peer` is told our worker's address, and gives that of the peer's. Links pair up in the order of these calls.
    pub fn open(&self, peer: impl FnOnce(Vec<u8>) -> Result<Vec<u8>>) -> Result<Box<dyn Connection>> {
        let side = self.side.clone();
        let Some(worker) = &self.shared else {
            let worker = Worker::with_waiting(&side.context, self.waiting)?;
            let endpoint = worker.connect(&peer(worker.address())?)?;
            return Ok(Box::new(on_own_worker::Link { endpoint, side, number: 0 }));
        };
        let endpoint = worker.connect(&peer(worker.address())?)?;
        Ok(Box::new(on_shared_worker::Link { endpoint, side, number: self.opened.fetch_add(1, Ordering::Relaxed) }))
    }

    /// Has an error end the other threads on a shared worker too.
    pub fn spread<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.shared.as_ref().map(|_| self.side.failure.set(format!("{error:#}"))))
    }
}
