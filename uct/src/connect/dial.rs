//! The calling side: tries a peer's routes until one is answered with a welcome.
//!
//! Shared memory is tried alone, so that a slow peer does not end up on TCP. TCP routes overlap, so that one that
//! leads nowhere costs a moment and not a timeout.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use rucx_ucs::pool::Key;
use rucx_ucs::{Error, Status};
use rustix::event::epoll::EventFlags;

use super::handshake::{Answer, Handshake, Hello, peer_of_our_user};
use super::{Connector, Outcome, Route, Watched};
use crate::address::MAGIC;
use crate::lane::Kind;
use crate::shm::{Role, Segment};
use crate::tcp::TcpLane;
use crate::{Address, WorkerId};

/// The head start of a TCP route over the next.
const HEAD_START: Duration = Duration::from_millis(200);
/// For the kernel's part of connecting. The peer itself may take any time: it may be stopped in a debugger.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
/// How often a connection may be dropped without an answer before the route is given up.
const MAX_DROPS: u32 = 24;

/// The search for a lane to one peer.
pub(super) struct Dial {
    peer: Address,
    untried: VecDeque<Route>,
    attempts: Vec<Key>,
    /// When the next route may be tried.
    next: Instant,
    retries: u32,
    drops: u32,
    failures: Vec<String>,
}

/// One route being tried.
pub(super) struct Attempt {
    pub handshake: Handshake<Answer>,
    peer: WorkerId,
    /// Until the hello has been sent.
    deadline: Option<Instant>,
    pid: libc::pid_t,
}

/// Why an attempt gave no lane.
enum Setback {
    /// The peer is there, and asks for patience.
    Later,
    Failed(io::Error),
}

impl From<io::Error> for Setback {
    fn from(cause: io::Error) -> Self {
        // A full backlog, or too many descriptors on their way to peers that have not run yet.
        let passing = cause.kind() == ErrorKind::WouldBlock || cause.raw_os_error() == Some(libc::ETOOMANYREFS);
        if passing { Self::Later } else { Self::Failed(cause) }
    }
}

impl Connector {
    /// Starts to look for a lane to `peer`, after `delay`. Returns an outcome if it has failed at once.
    pub fn dial(&mut self, peer: Address, delay: Duration) -> Option<Outcome> {
        let (id, now) = (peer.identity.id(), Instant::now());
        let untried = match Route::plan(&self.resources, &peer) {
            Ok(routes) => routes.into(),
            Err(error) => return Some(Outcome { peer: peer.identity, lane: Err(error) }),
        };
        let (attempts, failures) = (Vec::new(), Vec::new());
        self.dials.insert(id, Dial { peer, untried, attempts, next: now + delay, retries: 0, drops: 0, failures });
        self.continue_dial(id, now)
    }

    pub(super) fn has_greeted(&self, peer: WorkerId) -> bool {
        self.find_attempt(peer, |attempt| attempt.deadline.is_none()).is_some()
    }

    pub(super) fn stop_dialing(&mut self, peer: WorkerId) {
        let Some(dial) = self.dials.remove(&peer) else { return };
        for key in dial.attempts {
            self.unwatch(key);
        }
    }

    fn find_attempt(&self, peer: WorkerId, wanted: impl Fn(&Attempt) -> bool) -> Option<Key> {
        let mut keys = self.dials.get(&peer)?.attempts.iter().copied();
        keys.find(|&key| matches!(&self.watched[key], Watched::Attempt(attempt) if wanted(attempt)))
    }

    fn dial_of(&mut self, peer: WorkerId) -> &mut Dial {
        self.dials.get_mut(&peer).expect("an attempt ends with its dial")
    }

    /// Starts the attempts that are due. Returns an outcome if all routes have failed.
    pub(super) fn continue_dial(&mut self, peer: WorkerId, now: Instant) -> Option<Outcome> {
        while let Some(key) = self.find_attempt(peer, |attempt| attempt.deadline.is_some_and(|end| end < now)) {
            let route = self.end_attempt(key).handshake.route;
            self.dial_of(peer).note(route, Setback::Failed(ErrorKind::TimedOut.into()), now);
        }
        while self.find_attempt(peer, |attempt| attempt.handshake.route.is_shm()).is_none() {
            let dial = self.dial_of(peer);
            let Some(route) = (dial.next <= now).then(|| dial.untried.pop_front()).flatten() else { break };
            dial.next = now + HEAD_START;
            if let Err(setback) = self.start_attempt(peer, route, now) {
                self.note_setback(peer, route, setback, now);
            }
        }

        let dial = self.dial_of(peer);
        if !dial.attempts.is_empty() || !dial.untried.is_empty() {
            return None;
        }
        let Dial { peer, failures, .. } = self.dials.remove(&peer)?;
        let message = format!(
            "cannot reach the peer {}; {}; check that it is still running, and that no firewall is in between",
            peer.identity,
            failures.join("; ")
        );
        Some(Outcome { peer: peer.identity, lane: Err(Error::new(Status::UNREACHABLE, message)) })
    }

    fn note_setback(&mut self, peer: WorkerId, route: Route, setback: Setback, now: Instant) {
        let is_mended = matches!(&setback, Setback::Failed(cause) if self.reclaim_descriptors(cause));
        self.dial_of(peer).note(route, if is_mended { Setback::Later } else { setback }, now);
    }

    fn start_attempt(&mut self, peer: WorkerId, route: Route, now: Instant) -> Result<(), Setback> {
        let socket = route.connect(&self.resources, None)?;
        let deadline = Some(now + CONNECT_TIMEOUT);
        let attempt = Attempt { handshake: Handshake::new(socket, route), peer, deadline, pid: 0 };
        let key = self.watch(Watched::Attempt(attempt), EventFlags::OUT)?;
        self.dial_of(peer).attempts.push(key);
        Ok(())
    }

    fn end_attempt(&mut self, key: Key) -> Attempt {
        let Some(Watched::Attempt(attempt)) = self.unwatch(key) else { unreachable!("the key is an attempt's") };
        self.dial_of(attempt.peer).attempts.retain(|&other| other != key);
        attempt
    }

    /// Handles an event on the socket of the attempt `key`.
    pub(super) fn continue_attempt(&mut self, key: Key) -> Option<Outcome> {
        let answer = self.converse(key).transpose()?;
        let attempt = self.end_attempt(key);
        let (peer, route) = (self.dial_of(attempt.peer).peer.identity, attempt.handshake.route);
        match answer.map_err(Setback::from).and_then(|answer| self.lane_from(attempt, answer)) {
            Ok(lane) => Some(self.opened(peer, lane, route)),
            Err(setback) => {
                let now = Instant::now();
                self.note_setback(peer.id(), route, setback, now);
                self.continue_dial(peer.id(), now)
            }
        }
    }

    /// Says hello if the socket has just connected, and else reads the answer.
    fn converse(&mut self, key: Key) -> io::Result<Option<Answer>> {
        let Watched::Attempt(attempt) = &mut self.watched[key] else { return Ok(None) };
        if attempt.deadline.take().is_none() {
            return attempt.handshake.receive();
        }
        attempt.handshake.check_connected()?;
        let mut doorbell = Vec::new();
        if attempt.handshake.route.is_shm() {
            attempt.pid = peer_of_our_user(&attempt.handshake.socket)?;
            doorbell = super::doorbell_fds(&self.doorbell, &self.doorbell_fd);
        }
        let secret = self.dials[&attempt.peer].peer.secret;
        let hello = Hello { magic: MAGIC, to: attempt.peer.0.into(), secret, from: self.address.identity };
        attempt.handshake.send(&hello, &doorbell)?;
        self.watch_for(key, EventFlags::IN);
        Ok(None)
    }

    fn lane_from(&self, Attempt { mut handshake, pid, .. }: Attempt, answer: Answer) -> Result<Kind, Setback> {
        let refused = |why| Err(Setback::Failed(io::Error::other(why)));
        match (answer.magic, answer.verdict) {
            (MAGIC, Answer::WELCOME) if !handshake.route.is_shm() => {
                Ok(Kind::Tcp(Box::new(TcpLane::new(handshake.socket))))
            }
            (MAGIC, Answer::WELCOME) => {
                let Some(segment) = handshake.fds.pop() else {
                    return refused("its welcome came without shared memory");
                };
                let segment = Segment::import(segment, answer.ring_size.get() as usize)?;
                let doorbell = super::import_doorbell(handshake.fds)?;
                Ok(self.shm_lane(segment, Role::Dialer(handshake.socket), pid, doorbell))
            }
            (MAGIC, Answer::LATER) => Err(Setback::Later),
            (MAGIC, Answer::STRANGER) => refused("the worker there is another, or does not accept our secret"),
            (MAGIC, Answer::EXHAUSTED) => refused("it has run out of memory or descriptors; see its output"),
            _ => refused("something other than rucx answers there"),
        }
    }
}

impl Dial {
    /// Decides what follows a setback on `route`.
    fn note(&mut self, route: Route, setback: Setback, now: Instant) {
        if let Setback::Failed(cause) = setback {
            let dropped = matches!(cause.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe);
            self.drops += u32::from(dropped);
            if !dropped || self.drops > MAX_DROPS {
                self.failures.push(Error::os(format_args!("connect by {route}"), cause).message);
                self.next = now;
                return;
            }
        }
        // Another TCP route may do better meanwhile.
        self.untried.insert(if route.is_shm() { 0 } else { self.untried.len() }, route);
        self.next = now + MAX_BACKOFF.min(Duration::from_millis(1 << self.retries.min(16)));
        self.retries += 1;
    }
}
