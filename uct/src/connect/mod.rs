//! Opens lanes. Either side may dial, or both at once, and exactly one lane results.
//!
//! - No frame is sent before the handshake is over, so a wrong route costs only time.
//! - If both have said hello, the worker with the lower id tells the other to wait for its own.

mod accept;
mod dial;
#[cfg(fuzzing)]
pub mod fuzzing;
mod handshake;
mod introduce;
mod route;

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

pub use handshake::peer_of_our_user;
use hashbrown::HashMap;
pub use introduce::{Introduction, News, Visitor};
pub(crate) use route::Route;
use rucx_ucs::async_thread::note_refusal;
use rucx_ucs::fork::Private;
use rucx_ucs::pool::{Key, Slab};
use rucx_ucs::{Error, Result};
use rustix::event::EventfdFlags;
use rustix::event::epoll::{self, EventData, EventFlags};
use socket2::Socket;

use self::dial::{Attempt, Dial};
use self::handshake::{Handshake, Hello};
use self::introduce::{Card, Visit};
use crate::lane::Kind;
use crate::shm::{Budget, Doorbell, Owner, Role, Segment, ShmLane};
use crate::{Address, Identity, LinkId, Resources, WorkerId};

/// How the search for a lane to a peer ended. A lane comes with the place of its resource.
pub(crate) struct Outcome {
    pub peer: Identity,
    pub lane: Result<(Kind, usize)>,
}

/// What an event has led to.
#[expect(clippy::large_enum_variant, reason = "it is only passed up one call")]
pub(crate) enum Report {
    Lane(Outcome),
    News(News),
    FailedVisit(LinkId, Error),
}

enum Watched {
    Listener {
        socket: Private<Socket>,
        route: Route,
        for_clients: bool,
    },
    /// At the listener with this key.
    Visitor(Box<Handshake<Card>>, Key),
    Visit(Box<Visit>),
    Caller(Handshake<Hello>),
    Attempt(Attempt),
}

/// See the [module](self).
pub(crate) struct Connector {
    /// Our own.
    pub address: Address,
    pub resources: Arc<Resources>,
    pub doorbell: Arc<Doorbell>,
    pub budget: Arc<Budget>,
    doorbell_fd: Option<OwnedFd>,
    /// Its events carry the keys of `watched`. The node adds descriptors of its own.
    epoll: OwnedFd,
    watched: Slab<Watched>,
    /// Oldest first.
    callers: VecDeque<Key>,
    /// Listeners that are not watched until the next tick, because accepting has failed.
    paused: Vec<Key>,
    /// Since when accepting has failed.
    short_since: Option<Instant>,
    /// Closed for a moment in order to accept a peer, and tell it that there is no descriptor for it.
    spare: Option<OwnedFd>,
    dials: HashMap<WorkerId, Dial>,
}

impl Connector {
    /// Starts to listen on every transport.
    pub fn new(resources: Arc<Resources>, may_sleep: bool) -> Result<Self> {
        let settings = &resources.settings;
        let eventfd = may_sleep.then(|| rustix::event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK));
        let doorbell =
            eventfd.transpose().map_err(Into::into).and_then(|eventfd| match settings.tls.transports().shm {
                true => Doorbell::create(eventfd).map(|(doorbell, fd)| (doorbell, Some(fd))),
                false => Doorbell::anonymous(eventfd).map(|doorbell| (doorbell, None)),
            });
        let (doorbell, doorbell_fd) = doorbell.map_err(|cause| Error::os("create a worker's shared memory", cause))?;
        let mut connector = Self {
            address: Address::generate(resources.place)?,
            doorbell: Arc::new(doorbell),
            budget: Arc::new(Budget::new(settings.shm_ring_budget)),
            doorbell_fd,
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)
                .map_err(|cause| Error::os("create an epoll set", cause))?,
            watched: Slab::default(),
            callers: VecDeque::new(),
            paused: Vec::new(),
            short_since: None,
            spare: None,
            dials: HashMap::new(),
            resources,
        };
        connector.listen()?;
        connector.spare = connector.epoll.try_clone().ok();
        Ok(connector)
    }

    /// Whether something will be due after a while, without any event.
    pub fn needs_ticks(&self) -> bool {
        self.is_dialing() || !self.paused.is_empty()
    }

    pub fn is_dialing(&self) -> bool {
        !self.dials.is_empty()
    }

    /// Handles an event whose data is `key`. `has_lane` tells whether a lane to a peer is open.
    pub fn on_event(&mut self, key: Key, has_lane: impl Fn(WorkerId) -> bool) -> Option<Report> {
        match self.watched.get(key)? {
            Watched::Listener { .. } => self.accept(key).and_then(|accepted| self.on_event(accepted, has_lane)),
            Watched::Caller(_) => self.hear_caller(key, has_lane).map(Report::Lane),
            Watched::Attempt(_) => self.continue_attempt(key).map(Report::Lane),
            Watched::Visitor(..) => self.hear_visitor(key).map(Report::News),
            Watched::Visit(_) => self.continue_visit(key).map(|(link, result)| match result {
                Ok(server) => Report::News(News::Welcomed(link, Box::new(server))),
                Err(error) => Report::FailedVisit(link, error),
            }),
        }
    }

    /// Does what has become due.
    pub fn tick(&mut self) -> Vec<Outcome> {
        self.resume_listening();
        let (now, peers) = (Instant::now(), self.dials.keys().copied().collect::<Vec<_>>());
        peers.into_iter().filter_map(|peer| self.continue_dial(peer, now)).collect()
    }

    /// The lane from this worker to itself.
    pub fn own_lane(&self) -> Outcome {
        let lane = Segment::anonymous(self.resources.settings.shm_ring_size).map(|segment| {
            let (doorbell, budget) = (Arc::clone(&self.doorbell), Arc::clone(&self.budget));
            let lane = ShmLane::new(segment, Role::Both, Owner::Ourselves, doorbell, budget);
            (Kind::Shm(lane), self.resources.position("self", None))
        });
        Outcome { peer: self.address.identity, lane: lane.map_err(|cause| Error::os("map a worker's own ring", cause)) }
    }

    fn shm_lane(&self, segment: Segment, role: Role, pid: libc::pid_t, doorbell: Doorbell) -> Kind {
        crate::shm::yama::admit(pid, &self.resources.settings);
        let reachable = self.resources.settings.tls.transports().cma && pid != 0;
        let owner = if reachable { Owner::Process(pid) } else { Owner::OutOfReach };
        Kind::Shm(ShmLane::new(segment, role, owner, Arc::new(doorbell), Arc::clone(&self.budget)))
    }

    /// Ends any dialing of `peer`, since there is a lane to it.
    fn opened(&mut self, peer: Identity, lane: Kind, route: Route) -> Outcome {
        self.stop_dialing(peer.id());
        Outcome { peer, lane: Ok((lane, route.resource(&self.resources))) }
    }

    fn watch(&mut self, watched: Watched, events: EventFlags) -> io::Result<Key> {
        let key = self.watched.insert(watched);
        let added = epoll::add(&self.epoll, &self.watched[key], EventData::new_u64(key.to_bits()), events);
        added.inspect_err(|_| drop(self.watched.remove(key)))?;
        Ok(key)
    }

    fn watch_for(&self, key: Key, events: EventFlags) {
        note_refusal(epoll::modify(&self.epoll, &self.watched[key], EventData::new_u64(key.to_bits()), events));
    }

    fn unwatch(&mut self, key: Key) -> Option<Watched> {
        self.watched.remove(key).inspect(|watched| _ = epoll::delete(&self.epoll, watched))
    }
}

/// What a peer needs in order to ring our doorbell.
fn doorbell_fds<'a>(doorbell: &'a Doorbell, memory: &'a Option<OwnedFd>) -> Vec<BorrowedFd<'a>> {
    memory.iter().map(AsFd::as_fd).chain(doorbell.eventfd()).collect()
}

fn import_doorbell(fds: Vec<OwnedFd>) -> io::Result<Doorbell> {
    let mut fds = fds.into_iter();
    Doorbell::import(fds.next().ok_or(io::Error::other("the peer sent no doorbell"))?, fds.next())
}

impl AsFd for Connector {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

impl AsFd for Watched {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Listener { socket, .. } => socket.as_fd(),
            Self::Visitor(handshake, _) => handshake.socket.as_fd(),
            Self::Visit(visit) => visit.handshake.socket.as_fd(),
            Self::Caller(handshake) => handshake.socket.as_fd(),
            Self::Attempt(attempt) => attempt.handshake.socket.as_fd(),
        }
    }
}
