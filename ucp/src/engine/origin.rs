//! One-sided operations, at the side that starts them.
//!
//! They keep their order. The lane keeps it for those that travel whole. One whose data moves apart from the lane's
//! order, a rendezvous put or a long get, holds back those that could notice. Mapped memory is used only while
//! nothing is under way.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rucx_ucs::pool::Key;
use rucx_uct::{Flow, Frame, Lane, Link, LinkId};
use zerocopy::IntoBytes;
use zerocopy::little_endian::U64;

use super::atomic::{Atomic, AtomicOp};
use super::flush::Flush;
use super::inbound::{Inbound, Stage};
use super::inbox::Inbox;
use super::peer::Job;
use super::wire::{Control, GetRequest, MAX_WORD_GET, Offer, kind};
use super::{Core, Engine, Peer};
use crate::Status;
use crate::raw::Request;

/// The most jobs for one peer that may wait for the lane or for an answer before a caller is held back.
const MAX_BACKLOG: usize = 4096;
/// A peer that has not answered for this long is probably computing, and its async thread is woken.
const FIRST_NUDGE: Duration = Duration::from_micros(50);
const LAST_NUDGE: Duration = Duration::from_millis(16);
/// Idle turns between looks at the clock.
const CLOCK_EVERY: u32 = 32;

/// A place in a peer's memory.
#[derive(Clone, Copy)]
pub struct Remote {
    pub address: u64,
    pub region: u64,
}

/// An operation that is one small frame, and whose answer, if any, is another.
pub struct WordOp {
    kind: u8,
    address: u64,
    values: [U64; 3],
    count: usize,
    pub request: Option<Request>,
}

impl WordOp {
    pub fn atomic(atomic: Atomic, remote: Remote, request: Option<Request>) -> Self {
        let values = [remote.region, atomic.operand, atomic.expected].map(U64::new);
        let count = if atomic.op == AtomicOp::CompareAndSwap { 3 } else { 2 };
        Self { kind: kind::of_atomic(atomic, request.is_some()), address: remote.address, values, count, request }
    }

    fn frame(&self) -> Frame<'_> {
        Frame { kind: self.kind, word: self.address, payload: self.values[..self.count].as_bytes() }
    }
}

/// What waits for the peer's next [`kind::ANSWER`].
pub enum Awaited {
    Value(Request),
    /// Without one, it is the engine's own.
    Flush(Option<Rc<Flush>>),
}

/// The state of our one-sided operations on one peer.
#[derive(Default)]
pub struct Origin {
    /// Whether a put or a posted atomic has been sent since the last request for a flush.
    pub unconfirmed: bool,
    /// Whether the link is in [`Core::unconfirmed`].
    listed: bool,
    /// Set once one, or a flush, has been queued. From then on a queue that is stuck wakes the peer.
    pub wakes_peer: bool,
    pub offered_puts: usize,
    pub long_gets: usize,
    pub awaited: std::collections::VecDeque<Awaited>,
    /// A failure for the next flush to report.
    pub fault: Option<Status>,
    idle_turns: u32,
    /// When to nudge next, and the wait before that.
    nudge: Option<(Instant, Duration)>,
}

impl Origin {
    /// Whether a put, an atomic or a flush may be sent now.
    #[inline(always)]
    pub fn may_write(&self) -> bool {
        self.offered_puts == 0 && self.long_gets == 0
    }

    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        !self.may_write() || !self.awaited.is_empty()
    }

    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        !self.unconfirmed && !self.is_waiting()
    }

    /// Leaves the failure of an operation that nobody watches to the next flush.
    pub fn note_unwatched(&mut self, unwatched: bool, status: Status) {
        self.fault = self.fault.or(status.into_result().err().filter(|_| unwatched));
    }

    pub fn note_headway(&mut self) {
        (self.idle_turns, self.nudge) = (0, None);
    }

    /// Follows a turn in which nothing moved. Wakes the peer's async thread if its owner seems to be away.
    pub fn note_idle_turn(&mut self, lane: &Lane, on_async_thread: bool) {
        self.idle_turns += 1;
        if self.idle_turns >= CLOCK_EVERY || on_async_thread {
            let now = Instant::now();
            let (when, wait) = self.nudge.get_or_insert((now + FIRST_NUDGE, FIRST_NUDGE));
            if *when <= now {
                lane.nudge();
                *wait = LAST_NUDGE.min(2 * *wait);
                *when = now + *wait;
            }
            self.idle_turns = 0;
        }
    }
}

impl Core {
    /// Notes that something has been sent whose effect nobody will report unasked.
    #[inline(always)]
    pub(super) fn note_unconfirmed(&mut self, link: LinkId, peer: &mut Peer) {
        peer.origin.unconfirmed = true;
        if !peer.origin.listed {
            peer.origin.listed = true;
            self.unconfirmed.push(link);
        }
    }

    /// Sends a word operation if its turn has come and the lane has room.
    #[inline]
    pub(super) fn send_word(&mut self, link: LinkId, peer: &mut Peer, lane: &mut Lane, op: &WordOp) -> bool {
        let in_turn = if op.kind == kind::GET_WORD { peer.origin.offered_puts == 0 } else { peer.origin.may_write() };
        let sent = in_turn && lane.send(op.frame());
        match op.request {
            Some(request) if sent => peer.origin.awaited.push_back(Awaited::Value(request)),
            None if sent => self.note_unconfirmed(link, peer),
            _ => {}
        }
        sent
    }

    /// Asks for the data of a long get, likewise.
    pub(super) fn send_get(&mut self, key: Key, region: u64, peer: &mut Peer, lane: &mut Lane) -> bool {
        let rendezvous_from = self.rendezvous_from(false, lane);
        let get = &mut self.inbound[key];
        let wants_offer = (get.len >= rendezvous_from && lane.direct().is_some_and(|direct| direct.is_usable())).into();
        let request = GetRequest { region: region.into(), len: get.offer.len, key: key.to_bits().into(), wants_offer };
        let frame = Frame { kind: kind::GET, word: get.offer.address.get(), payload: request.as_bytes() };
        let sent = peer.origin.offered_puts == 0 && lane.send(frame);
        if sent {
            get.stage = Stage::Arriving;
            peer.origin.long_gets += 1;
        }
        sent
    }
}

impl Inbox<'_> {
    pub(super) fn answer(&mut self, answer: Control) -> Option<Flow> {
        let status = Control::new(answer.kind, 0, answer.word).status();
        match self.peer.origin.awaited.pop_front()? {
            Awaited::Value(request) => {
                if !status.is_error() {
                    request.write(
                        0,
                        &answer.values.map(U64::new).as_bytes()[..request.info().len],
                        self.core.on_async_thread,
                    );
                }
                self.peer.origin.note_unwatched(request.is_unwatched(), status);
                self.core.complete(request, status);
            }
            Awaited::Flush(None) => self.peer.origin.note_unwatched(true, status),
            Awaited::Flush(Some(flush)) => {
                self.peer.origin.note_unwatched(true, status);
                let status = self.peer.origin.verdict_for(&flush);
                self.peer.passing.push_back((Default::default(), Job::Flushed(flush, status)));
            }
        }
        self.peer.origin.note_headway();
        Some(if self.peer.origin.awaited.is_empty() { Flow::Enough } else { Flow::More })
    }

    /// The target has admitted a long get, and lets us choose how to move it.
    pub(super) fn get_offered(&mut self, Control { word, values: [sender, terms], .. }: Control) -> Option<()> {
        let (key, get) = self.arriving(word, 0).filter(|(_, get)| get.is_unanswered_get())?;
        get.offer = Offer {
            key: sender.into(),
            epoch: (terms >> 1).into(),
            flags: (terms & 1) as u8 * Offer::HELPS,
            ..get.offer
        };
        get.stage = Stage::Offered;
        self.peer.matched.push_back(key);
        Some(())
    }
}

impl Engine {
    /// Whether mapped memory may be accessed without passing an earlier operation.
    #[inline(always)]
    pub fn is_settled(&mut self, id: LinkId) -> bool {
        if self.link(id).is_dormant() {
            self.watch_for_death(id);
        }
        self.node
            .link(id)
            .is_some_and(|Link { state, .. }| state.origin.is_settled() && state.queue.is_empty() && !state.wound_up)
    }

    #[inline(always)]
    pub fn is_backed_up(&mut self, id: LinkId) -> bool {
        let link = self.link(id);
        let peer = &link.state;
        // The answer of a server is taken in only between callbacks, so it cannot be waited for here.
        peer.queue.len() + peer.origin.awaited.len() + peer.origin.long_gets > MAX_BACKLOG && link.has_peer()
    }

    /// The counterpart of [`Engine::send_short`].
    #[inline(always)]
    pub fn put_short(&mut self, id: LinkId, remote: Remote, data: &[u8]) -> bool {
        let Some(link) = self.node.link(id).filter(|link| link.state.origin.may_write()) else { return false };
        let sent = super::send_short_pair(link, kind::PUT, remote.address, data, &remote.region.to_le_bytes());
        if sent && !link.state.origin.unconfirmed {
            self.core.note_unconfirmed(id, &mut link.state);
            self.keep_watch();
        }
        sent
    }

    pub fn get(&mut self, id: LinkId, remote: Remote, len: usize, request: Request) -> Status {
        if len <= MAX_WORD_GET {
            let values = [remote.region, len as u64, 0].map(U64::new);
            return self.post_word(
                id,
                WordOp { kind: kind::GET_WORD, address: remote.address, values, count: 2, request: Some(request) },
            );
        }
        self.post_job(id, Some(request), |core| {
            Job::Get(core.inbound.insert(Inbound::get(id, remote.address, len, request)), remote.region)
        })
    }

    #[inline]
    pub fn post_word(&mut self, id: LinkId, op: WordOp) -> Status {
        let link = self.node.link(id).expect("the endpoint keeps its link");
        let (peer, lane) = (&mut link.state, &mut link.lane);
        if peer.short_below == 0 || lane.batches() || !self.core.send_word(id, peer, lane, &op) {
            return self.post_job(id, op.request, |_| Job::Word(op));
        }
        if op.request.is_some() {
            self.core.make_due(id, peer);
        }
        self.keep_watch();
        if op.request.is_some() { Status::IN_PROGRESS } else { Status::OK }
    }

    #[inline(never)]
    fn post_job(&mut self, id: LinkId, request: Option<Request>, job: impl FnOnce(&mut Core) -> Job) -> Status {
        self.node.connect(id, &mut self.core);
        self.link(id).state.origin.wakes_peer = true;
        let refusal = self.refusal(id);
        request.inspect(|request| request.set_since(self.core.clock));
        let work = |engine: &mut Self| {
            let job = job(&mut engine.core);
            engine.enqueue(id, job);
        };
        match (refusal, request) {
            (None, Some(request)) => self.call(request, work),
            (None, None) => {
                work(self);
                Status::OK
            }
            (Some(status), Some(request)) => self.refuse(request, status),
            (Some(status), None) => status,
        }
    }

    /// Cancels the gets and fetching atomics of the endpoint `number`. The atomics still take effect, as posted ones do.
    pub fn cancel_fetches(&mut self, id: LinkId, number: u32) {
        let (core, Some(Link { state: peer, .. })) = (&mut self.core, self.node.link(id)) else { return };
        let mut cancelled = Vec::new();
        for awaited in &mut peer.origin.awaited {
            if let Awaited::Value(request) = *awaited
                && request.is_of_endpoint(number)
            {
                cancelled.push(request);
                *awaited = Awaited::Flush(None);
            }
        }
        if peer.origin.long_gets > 0 || !peer.queue.is_empty() {
            cancelled.extend(
                core.inbound.values_mut().filter(|get| get.link == id).filter_map(|get| get.cancel_get(number)),
            );
        }
        peer.queue.retain_mut(|job| match *job {
            Job::Word(ref mut op) if op.request.is_some_and(|request| request.is_of_endpoint(number)) => {
                cancelled.extend(op.request.take());
                kind::without_fetch(op.kind).map(|kind| op.kind = kind).is_some()
            }
            Job::Get(key, _) if core.inbound[key].receive.is_none() => core.inbound.remove(key).is_none(),
            _ => true,
        });
        cancelled.into_iter().for_each(|request| core.complete(request, Status::CANCELED));
    }

    /// Asks each peer that has unconfirmed operations for a flush. That gets them done if the peer is computing, and
    /// lets mapped memory be used again.
    pub(super) fn confirm(&mut self) {
        for id in std::mem::take(&mut self.core.unconfirmed) {
            let Some(link) = self.node.link(id) else { continue };
            link.state.origin.listed = false;
            if link.state.origin.unconfirmed && link.end().is_none() {
                self.enqueue(id, Job::Flush(None));
            }
        }
    }
}
