//! The state of a worker and the protocols on it. Nothing here calls the user's callbacks: it queues [`Event`]s.
//!
//! - While a lane delivers a frame it cannot send. So frames only change state and mark their link as *due*, and
//!   [`Engine::advance`] then does whatever the link's state calls for.
//! - Every matchable message goes down a link's one lane, in the order of posting.

mod active;
mod atomic;
mod ending;
mod flush;
mod heartbeat;
mod hoard;
mod inbound;
mod inbox;
mod inspection;
mod origin;
mod outbound;
mod partner;
mod peer;
mod picker;
mod queue;
mod rendezvous;
mod service;
mod stream;
mod tag;
mod target;
mod wire;
mod withdrawal;

use std::collections::VecDeque;

pub use active::{Arrival, ShortArrival, ShortBytes};
pub use atomic::{Atomic, AtomicOp, Width};
pub use flush::Scope;
use hashbrown::HashMap;
pub use origin::{Remote, WordOp};
pub use outbound::{Envelope, Outbound, Protocol};
pub use peer::Peer;
use rucx_ucs::async_thread::Cause;
use rucx_ucs::callback_queue::CallbackQueue;
use rucx_ucs::pool::Slab;
use rucx_ucs::settings::{RndvScheme, Threshold};
use rucx_ucs::{arch, cushion};
use rucx_uct::{Frame, Link, LinkId, News, Node};
pub use service::Shared;
pub use stream::StreamReceive;
pub use tag::{Body, Waiting};
pub use wire::{ActiveWord, MAX_ACTIVE_HEADER, kind};

use self::heartbeat::Heart;
use self::hoard::Hoard;
use self::inbound::Inbound;
use self::peer::Job;
use self::service::Pace;
use self::target::Regions;
use crate::matching::{Posted, Unexpected};
use crate::raw::{Request, Source};
use crate::{Context, Result, Status};

/// Something that only the owner may do, outside the engine.
pub enum Event {
    Complete(Request, Status),
    /// Dropping it runs the user's code.
    Retire(Source),
    Active(Box<Arrival>),
    /// The next of [`Core::short_arrivals`].
    ShortActive,
    /// The endpoint with this number has lost its peer.
    Failed(LinkId, u32),
    /// The partner of the endpoint with this number has been closed.
    PartnerClosed(LinkId, u32),
    News(Box<News>),
}

/// See the [module](self).
pub struct Engine {
    pub node: Node<Peer>,
    pub core: Core,
    pace: Pace,
    heart: Heart,
}

// SAFETY: the async thread is the only other one that gets the engine. It uses buffers and requests, which belong to
// the engine's holder. It leaves endpoints and the user's datatypes alone, and every `Rc` that it drops is the engine's.
unsafe impl Send for Engine {}

/// All that a frame may change, apart from its own link.
pub struct Core {
    pub posted: Posted<Request>,
    pub unexpected: Unexpected<Waiting>,
    /// How many of those have been withdrawn since the queue was last cleared of them.
    withdrawn: usize,
    /// Seconds since the engine began, as of the last heartbeat. It stamps operations for `rucx stat`.
    pub clock: u32,
    /// The bits of a tag that tell its sender, likewise.
    pub sender_mask: u64,
    /// Links that never connected and have lost their last endpoint, oldest first.
    dormant: VecDeque<LinkId>,
    /// Where closed endpoints lead.
    dead_end: Option<LinkId>,
    pub events: VecDeque<Event>,
    /// Completed requests that nobody watches. The pool takes them back before it grows, so a caller that never makes
    /// progress cannot pile them up.
    pub spent: Vec<Request>,
    due: Vec<LinkId>,
    /// Kept apart, so that other events stay small.
    short_arrivals: VecDeque<ShortArrival>,
    /// Counts progress calls.
    turn: u32,
    on_async_thread: bool,
    /// The request of the call that is running. If that completes it, the call returns its status.
    posting: Option<Request>,
    pub hoard: Hoard,
    inbound: Slab<Inbound>,
    outbound: Slab<Outbound>,
    regions: Regions,
    /// Links that have had one-sided operations since the last tick.
    unconfirmed: Vec<LinkId>,
    /// Endpoints, by link and number, that have got stream data.
    readable: VecDeque<(LinkId, u32)>,
    /// The links of visits to listeners that have not been answered, by the numbers of their endpoints.
    visits: HashMap<u32, LinkId>,
    thresholds: Threshold,
    scheme: RndvScheme,
}

impl Core {
    /// Ends a request's operation.
    #[inline(always)]
    fn complete(&mut self, request: Request, status: Status) {
        if request.has_duties() { self.complete_with_duties(request, status) } else { request.publish(status) }
    }

    #[inline(always)]
    fn complete_with_duties(&mut self, request: Request, status: Status) {
        if self.posting == Some(request) && !request.scatters() {
            request.publish(status);
        } else if request.is_unwatched() && !request.scatters() {
            self.spent.push(request);
        } else {
            self.events.push_back(Event::Complete(request, status));
        }
    }

    /// Whether nothing has been written for `peer` since the last progress call. The rest of a burst waits for the next.
    fn starts_burst(&self, peer: &mut Peer) -> bool {
        std::mem::replace(&mut peer.burst_turn, self.turn) != self.turn
    }

    /// Succeeds if there is memory for one more operation, and for finishing all that we have.
    #[inline]
    pub fn admit(&self) -> Result<(), Status> {
        cushion::secure(self.posted.len() + self.unexpected.len() + self.inbound.len() + self.outbound.len())
    }

    fn make_due(&mut self, link: LinkId, peer: &mut Peer) {
        if !std::mem::replace(&mut peer.is_due, true) {
            self.due.push(link);
        }
    }
}

/// Why a link is being advanced.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    /// A call has just added to its work. Long copies are left for later, and so is the rest of a burst.
    Posting,
    Progress,
}

impl Engine {
    fn new(context: &Context, may_sleep: bool) -> Result<Self> {
        let settings = &context.resources.settings;
        let core = Core {
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            withdrawn: 0,
            clock: 0,
            sender_mask: 0,
            dormant: VecDeque::new(),
            dead_end: None,
            events: VecDeque::new(),
            spent: Vec::new(),
            due: Vec::new(),
            // About to wrap, so that every test crosses that.
            turn: u32::MAX - 1000,
            short_arrivals: VecDeque::new(),
            on_async_thread: false,
            posting: None,
            hoard: Hoard::new(settings.unexpected_budget),
            inbound: Slab::default(),
            outbound: Slab::default(),
            regions: Regions::default(),
            unconfirmed: Vec::new(),
            readable: VecDeque::new(),
            visits: HashMap::new(),
            thresholds: settings.rndv_thresh,
            scheme: settings.rndv_scheme,
        };
        let (pace, heart) = (Pace::new(may_sleep), Heart::new(settings.stall_timeout));
        Ok(Self { node: Node::new(context.resources.clone(), may_sleep)?, core, pace, heart })
    }

    /// A link that an endpoint or a hold keeps alive.
    pub fn link(&mut self, link: LinkId) -> &mut Link<Peer> {
        self.node.link(link).expect("the link is in use")
    }

    /// Sends a whole message in one frame, if nothing is queued before it and the lane takes it at once.
    #[inline(always)]
    pub fn send_short(&mut self, link: LinkId, frame: Frame<'_>) -> bool {
        self.node
            .link(link)
            .is_some_and(|link| frame.payload.len() < link.state.short_below && link.lane.send_at_once(frame))
    }

    #[inline(always)]
    pub fn progress(&mut self, calls: &CallbackQueue<Cause>) -> usize {
        self.core.turn = self.core.turn.wrapping_add(1);
        let mut count = if calls.is_flagged() { self.answer(calls) } else { 0 };
        count += self.node.poll(&mut self.core);
        if !self.core.due.is_empty() {
            count += self.advance_all();
        }
        count
    }

    /// Runs a call's `work`, and returns what that has made of its `request`.
    fn call(&mut self, request: Request, work: impl FnOnce(&mut Self)) -> Status {
        self.core.posting = Some(request);
        work(self);
        self.core.posting = None;
        request.status()
    }

    #[inline(never)]
    fn advance_all(&mut self) -> usize {
        let (mut count, mut kept) = (0, 0);
        for index in 0.. {
            let Some(&id) = self.core.due.get(index) else { break };
            count += self.advance(id, Turn::Progress);
            let Some(link) = self.node.link(id) else { continue };
            link.state.is_due = link.lane.is_open() && link.state.has_work(&link.lane);
            if link.state.is_due {
                self.core.due[kept] = id;
                kept += 1;
            }
        }
        self.core.due.truncate(kept);
        self.relax();
        self.keep_watch();
        count
    }

    /// Prepares for the owner's sleep. Returns `false` if there is work to do first.
    pub fn arm(&mut self) -> bool {
        // The other side of a direct copy rings no bell when it ends its part, but that is moments away.
        let is_copying = |id: &LinkId| self.node.links().get(*id).is_some_and(|link| !link.state.pulls.is_empty());
        if !self.core.events.is_empty() || self.core.due.iter().any(is_copying) {
            return false;
        }
        let blocked = self.core.due.clone();
        self.node.arm(&blocked, &mut self.core) && self.advance_all() == 0 && self.core.events.is_empty()
    }

    fn enqueue(&mut self, id: LinkId, job: Job) {
        let peer = &mut self.link(id).state;
        peer.queue.push_back(job);
        peer.short_below = 0;
        self.start(id);
    }

    /// Acts on work that a call has just given to a link.
    fn start(&mut self, id: LinkId) {
        self.advance(id, Turn::Posting);
        let Some(link) = self.node.link(id) else { return };
        if link.lane.is_open() && link.state.has_work(&link.lane) {
            self.core.make_due(id, &mut link.state);
            self.pace.saw_batch |= link.lane.is_holding();
        }
        self.keep_watch();
    }

    /// Does what the link's state calls for, as far as its lane allows. Returns zero if nothing moved.
    fn advance(&mut self, id: LinkId, turn: Turn) -> usize {
        let crowded = self.node.is_crowded();
        let Some(link) = self.node.link(id) else { return 0 };
        if link.end().is_some() {
            return self.wind_up(id);
        }
        let (core, Link { state: peer, lane, .. }) = (&mut self.core, link);
        if !lane.is_open() {
            return 0;
        }
        let mut count = core.start_transfers(peer, lane);
        let mut steered = peer.send_controls(lane);
        count += core.send_queued(id, peer, lane, crowded) + core.send_stream_data(peer, lane);
        if turn == Turn::Progress {
            count += core.stream(peer, lane, crowded) + core.push(peer, lane) + core.pull(peer, lane);
            steered += peer.send_controls(lane);
        }
        if lane.is_holding()
            && (turn == Turn::Progress || steered > 0 || core.starts_burst(peer) || lane.batch_is_full())
        {
            count += usize::from(lane.push_out());
        }
        count += steered + core.complete_passed(peer, lane);
        core.open_short_path(peer, lane);
        if count > 0 {
            peer.origin.note_headway();
        } else if turn == Turn::Progress
            && (!peer.origin.is_settled() || (peer.origin.wakes_peer && !peer.queue.is_empty()))
        {
            peer.origin.note_idle_turn(lane, core.on_async_thread);
        }
        count
    }
}

/// Like [`Engine::send_short`], for a payload in two parts.
#[inline(always)]
fn send_short_pair(link: &mut Link<Peer>, kind: u8, word: u64, first: &[u8], second: &[u8]) -> bool {
    let len = first.len() + second.len();
    // SAFETY: the room has the length of both, and is borrowed mutably.
    let fill = |room: &mut [u8]| unsafe {
        arch::copy(first, room.as_mut_ptr());
        arch::copy(second, room.as_mut_ptr().add(first.len()));
        len
    };
    len < link.state.short_below && link.lane.send_with_at_once(kind, word, len, fill)
}
