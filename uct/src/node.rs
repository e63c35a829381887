//! One worker's links, and the polling that serves them.

use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hashbrown::HashMap;
use rucx_ucs::pool::{Key, Slab};
use rucx_ucs::{Error, Result};
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};
use zerocopy::FromZeros;

use crate::connect::{Connector, Outcome, Report, Route};
use crate::lane::Kind;
use crate::link::Fault;
use crate::shm::{Doorbell, ShmPoller};
use crate::tcp::{self, TcpPoller};
use crate::{
    Address, Alarm, End, Handler, Identity, Lane, Link, LinkId, Locator, Resource, Resources, Visitor, Window, WorkerId,
};

/// Polls between two rounds of chores, when none of them is pressing.
const CHORES_EVERY: u32 = 64;
/// Polls after which a shared-memory lane that has stayed silent is quiet.
const REVIEW_EVERY: u32 = 4096;
/// For how many polls the owner itself looks out for a connection that it has reason to expect. That spares it the
/// wait for the async thread, which may have to share its core.
const EXPECTANT_POLLS: u32 = 10_000;
/// How long a server leaves the dialing to its client, which may be behind a firewall.
const CLIENTS_HEAD_START: Duration = Duration::from_secs(1);
/// Bounds one look at the control set.
const MAX_CONTROL_ROUNDS: usize = 64;

// In the control set, besides the connector's keys, which are never zero and never have so high an index:
const TCP_HAS_INPUT: u64 = 0;
const LINK_SOCKET: u64 = 1 << 31;

/// See the [module](self). Each link has a state `T`, which belongs to the protocols.
///
/// Its descriptor is readable when [`Node::attend`] has work.
pub struct Node<T> {
    links: Slab<Link<T>>,
    shm: ShmPoller,
    until_chores: u32,
    until_review: u32,
    expectant_polls: u32,
    tcp: TcpPoller,
    has_own_lane: bool,
    /// The links that have not ended.
    by_peer: HashMap<WorkerId, LinkId>,
    connector: Connector,
    /// Kept for its capacity.
    ready: Vec<LinkId>,
}

impl<T: Default> Node<T> {
    /// A node with a new address, on which it listens.
    pub fn new(resources: Arc<Resources>, may_sleep: bool) -> Result<Self> {
        let connector = Connector::new(resources, may_sleep)?;
        let tcp = TcpPoller::new();
        Ok(Self {
            links: Slab::default(),
            shm: ShmPoller::new(Arc::clone(&connector.doorbell), Arc::clone(&connector.budget)),
            until_chores: 1,
            until_review: REVIEW_EVERY,
            expectant_polls: EXPECTANT_POLLS,
            tcp: tcp.map_err(|cause| Error::os("create an epoll set", cause))?,
            has_own_lane: false,
            by_peer: HashMap::new(),
            connector,
            ready: Vec::new(),
        })
    }

    /// This node's address.
    pub fn address(&self) -> &Address {
        &self.connector.address
    }

    /// Every link that has not been [forgotten](Self::forget).
    #[inline(always)]
    pub fn links(&self) -> &Slab<Link<T>> {
        &self.links
    }

    /// The link, unless it has been forgotten.
    #[inline(always)]
    pub fn link(&mut self, link: LinkId) -> Option<&mut Link<T>> {
        self.links.get_mut(link)
    }

    /// What `link` uses, or will try first.
    pub fn resource_of(&self, link: LinkId) -> &Resource {
        &self.connector.resources.list()[self.links[link].resource]
    }

    /// Whether a lane leads to another worker.
    pub fn has_company(&self) -> bool {
        self.shm.count() + self.tcp.count() > usize::from(self.has_own_lane)
    }

    /// Whether more workers share memory with this one than the host has processors, so that they take turns.
    pub fn is_crowded(&self) -> bool {
        // SAFETY: the call has no requirements. The affinity mask would say 1 in a rank that is bound to a core.
        static PROCESSORS: LazyLock<libc::c_long> =
            LazyLock::new(|| unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) });
        let workers = self.shm.count() + usize::from(!self.has_own_lane);
        workers > 1 && workers as libc::c_long > *PROCESSORS
    }

    /// The link to the worker at `address`. A new one costs no system call until it is [connected](Self::connect).
    pub fn link_to(&mut self, address: Address) -> Result<LinkId> {
        let resources = &self.connector.resources;
        if let Some(&link) = self.by_peer.get(&address.identity.id()) {
            return Ok(link);
        }
        let resource = match address.identity.id() == self.address().identity.id() {
            true => resources.position("self", None),
            false => Route::plan(resources, &address)?[0].resource(resources),
        };
        let link = self.add_link(address.identity);
        (self.links[link].resource, self.links[link].address) = (resource, Some(Box::new(address)));
        Ok(link)
    }

    fn add_link(&mut self, peer: Identity) -> LinkId {
        let link = self.links.insert(Link::new(peer));
        self.by_peer.insert(peer.id(), link);
        link
    }

    /// Starts to open `link`, unless that has happened.
    pub fn connect(&mut self, link: LinkId, handler: &mut impl Handler<T>) {
        self.connect_after(Duration::ZERO, link, handler);
    }

    fn connect_after(&mut self, delay: Duration, link: LinkId, handler: &mut impl Handler<T>) {
        let Some(address) = self.links[link].address.take() else { return };
        let outcome = match address.identity.id() == self.address().identity.id() {
            true => Some(self.connector.own_lane()),
            false => self.connector.dial(*address, delay),
        };
        match outcome {
            Some(outcome) => self.conclude(outcome, handler),
            None => {
                (self.expectant_polls, self.until_chores) = (EXPECTANT_POLLS, 1);
                self.attend(handler);
            }
        }
    }

    /// Maps memory that the peer of `link` has allocated, if the link may use shared memory.
    pub fn open_window(&self, link: LinkId, locator: &Locator, len: usize) -> Option<Window> {
        (self.resource_of(link).transport != "tcp").then(|| Window::open(locator, len, &self.connector.resources))?
    }

    fn conclude(&mut self, Outcome { peer, lane }: Outcome, handler: &mut impl Handler<T>) {
        let id = self.by_peer.get(&peer.id()).copied().unwrap_or_else(|| self.add_link(peer));
        let polled = lane.and_then(|(lane, resource)| {
            self.start_polling(id, &lane).map_err(|cause| Error::os(format_args!("watch the peer {peer}"), cause))?;
            Ok((lane, resource))
        });
        let link = &mut self.links[id];
        link.address = None;
        match polled {
            Ok((lane, resource)) => {
                log::debug!("connected to {peer} by {}", self.connector.resources.list()[resource].transport);
                (link.lane, link.resource) = (Lane(lane), resource);
                handler.changed(id, &mut link.state);
            }
            Err(error) => self.end(id, End { error, orderly: false }, handler),
        }
        if !self.connector.is_dialing() {
            self.expectant_polls = 0;
        }
    }

    fn start_polling(&mut self, link: LinkId, lane: &Kind) -> std::io::Result<()> {
        match lane {
            Kind::Shut => {}
            Kind::Shm(lane) => {
                if let Some(socket) = lane.socket() {
                    let event = EventData::new_u64(link.to_bits() | LINK_SOCKET);
                    epoll::add(&self.connector, socket, event, EventFlags::IN)?;
                }
                self.has_own_lane |= lane.socket().is_none();
                self.shm.add(link, lane);
            }
            Kind::Tcp(lane) => self.tcp.add(link, lane)?,
        }
        self.until_chores = 1;
        Ok(())
    }

    #[cold]
    fn fail(&mut self, link: LinkId, fault: Fault, handler: &mut impl Handler<T>) {
        self.end(link, fault.explain(&self.links[link].peer), handler);
    }

    /// The lane stays, unpolled, so that the handler can see what it had achieved.
    fn end(&mut self, id: LinkId, end: End, handler: &mut impl Handler<T>) {
        let link = &mut self.links[id];
        match &link.lane.0 {
            Kind::Shut => {}
            Kind::Shm(lane) => {
                lane.socket().map(|socket| epoll::delete(&self.connector, socket));
                self.shm.remove(id);
            }
            Kind::Tcp(lane) => self.tcp.remove(id, lane),
        }
        self.by_peer.remove(&link.peer.id());
        link.end = Some(Box::new(end));
        handler.changed(id, &mut link.state);
    }

    /// Drops a link that has ended, is dormant, or stands for a visit.
    pub fn forget(&mut self, link: LinkId) {
        let link = self.links.remove(link).expect("the link is in use");
        if link.is_dormant() {
            self.by_peer.remove(&link.peer.id());
        }
        assert!(link.end.is_some() || link.is_dormant() || !link.has_peer());
    }

    /// Closes every link in order, and returns their states. The node must not be polled afterwards.
    pub fn shut_down(&mut self) -> Vec<T> {
        let (mut states, mut sockets) = (Vec::new(), Vec::new());
        for id in self.links.keys_where(|_| true) {
            let Some(Link { state, lane, end, .. }) = self.links.remove(id) else { continue };
            match lane.0 {
                Kind::Shm(lane) if end.is_none() => lane.say_farewell(),
                Kind::Tcp(lane) if end.is_none() => sockets.push(*lane),
                _ => {}
            }
            states.push(state);
        }
        tcp::linger(sockets);
        states
    }

    /// Delivers frames that have arrived. Returns zero if nothing had.
    #[inline(always)]
    pub fn poll(&mut self, handler: &mut impl Handler<T>) -> usize {
        let (mut count, mut index) = (0, 0);
        while let Some(&link) = self.shm.busy.get(index) {
            count += self.poll_shm(link, handler);
            index += 1;
        }
        self.until_chores -= 1;
        if self.until_chores == 0 || self.shm.doorbell.is_ringing() {
            count += self.poll_the_rest(handler);
        }
        count
    }

    #[inline(always)]
    fn poll_shm(&mut self, id: LinkId, handler: &mut impl Handler<T>) -> usize {
        let Some(Link { lane: Lane(Kind::Shm(lane)), state, .. }) = self.links.get_mut(id) else { return 0 };
        lane.patience.before_poll();
        if !lane.has_input() {
            return 0;
        }
        let polled = lane.poll(&mut handler.receiver(id, state));
        lane.tell_of_room();
        polled.unwrap_or_else(|fault| {
            self.fail(id, fault, handler);
            1
        })
    }

    #[inline(never)]
    fn poll_the_rest(&mut self, handler: &mut impl Handler<T>) -> usize {
        let mut count = 0;
        if self.shm.doorbell.is_ringing() {
            count += self.answer_doorbell(self.shm.doorbell.take(), handler);
        }
        if self.until_chores > 0 {
            return count;
        }
        count += self.poll_tcp(handler);
        if self.expectant_polls > 0 {
            self.expectant_polls -= 1;
            count += self.attend(handler);
        }
        // A system call on every poll would double the latency of shared memory, so a quiet network waits.
        let tcp_is_pressing = self.tcp.count() > 0 && !(self.tcp.watched && self.shm.count() > 0);
        self.until_chores = if tcp_is_pressing || self.expectant_polls > 0 { 1 } else { CHORES_EVERY };
        self.shm.sweep(&mut self.links);
        if self.is_crowded() && self.shm.has_been_idle(&mut self.links, count) {
            std::thread::yield_now();
        }
        self.until_review = self.until_review.saturating_sub(self.until_chores);
        if self.until_review == 0 {
            self.until_review = REVIEW_EVERY;
            self.shm.review(&mut self.links);
        }
        count
    }

    fn answer_doorbell(&mut self, bits: u64, handler: &mut impl Handler<T>) -> usize {
        let (mut count, mut ready) = (0, std::mem::take(&mut self.ready));
        self.shm.rung(bits, &mut ready);
        for link in ready.drain(..) {
            let frames = self.poll_shm(link, handler);
            if self.links[link].end.is_none() {
                self.shm.polled(&mut self.links, link, frames > 0);
            }
            count += frames;
        }
        self.ready = ready;
        count
    }

    fn poll_tcp(&mut self, handler: &mut impl Handler<T>) -> usize {
        if self.tcp.count() == 0 {
            return 0;
        }
        let (mut count, mut ready) = (0, std::mem::take(&mut self.ready));
        self.tcp.ready(&self.links, &mut ready);
        for id in ready.drain(..) {
            let Link { lane: Lane(Kind::Tcp(lane)), state, .. } = &mut self.links[id] else { continue };
            let polled = lane.poll(&mut self.tcp.shared, &mut handler.receiver(id, state));
            if polled != Ok(0) {
                // We may have taken the input before the control set reported it. Ticks are needed again either way.
                if self.tcp.take_back_from(&self.connector) {
                    handler.changed(id, state);
                }
            }
            count += polled.unwrap_or_else(|fault| {
                self.fail(id, fault, handler);
                1
            });
        }
        self.ready = ready;
        count
    }

    /// Looks at every lane, for a caller that will not poll again soon.
    pub fn poll_all(&mut self, handler: &mut impl Handler<T>) -> usize {
        self.shm.doorbell.take();
        self.answer_doorbell(Doorbell::ALL, handler) + self.poll_tcp(handler)
    }

    /// Handles connections that are being made or have been closed. Returns zero if there were none.
    pub fn attend(&mut self, handler: &mut impl Handler<T>) -> usize {
        let mut count = 0;
        for _ in 0..MAX_CONTROL_ROUNDS {
            let mut events = [MaybeUninit::uninit(); 32];
            let Ok((events @ [_, ..], _)) = epoll::wait(&self.connector, &mut events, Some(&Timespec::default()))
            else {
                break;
            };
            count += events.len();
            for event in events {
                match event.data.u64() {
                    TCP_HAS_INPUT => {
                        self.tcp.take_back_from(&self.connector);
                        self.until_chores = 1;
                    }
                    bits if bits & LINK_SOCKET != 0 => self.hear_socket(Key::from_bits(bits ^ LINK_SOCKET), handler),
                    bits => {
                        let has_lane =
                            |peer| self.by_peer.get(&peer).is_some_and(|&link| self.links[link].lane.is_open());
                        match self.connector.on_event(Key::from_bits(bits), has_lane) {
                            Some(Report::Lane(outcome)) => self.conclude(outcome, handler),
                            Some(Report::News(news)) => handler.news(news),
                            Some(Report::FailedVisit(link, error)) => self.abandon(link, error, handler),
                            None => {}
                        }
                    }
                }
            }
        }
        count
    }

    fn hear_socket(&mut self, id: LinkId, handler: &mut impl Handler<T>) {
        if let Some(Link { lane: Lane(Kind::Shm(lane)), state, end: None, .. }) = self.links.get_mut(id)
            && lane.has_hung_up()
        {
            let fault = lane.drain(&mut handler.receiver(id, state));
            self.fail(id, fault, handler);
        }
    }

    /// Whether [`Node::tick`] must be called now and then. If not, the descriptor reports all that matters.
    pub fn needs_ticks(&self) -> bool {
        self.connector.needs_ticks() || (self.tcp.count() > 0 && !self.tcp.watched)
    }

    /// Does what depends on time.
    pub fn tick(&mut self, handler: &mut impl Handler<T>) {
        for outcome in self.connector.tick() {
            self.conclude(outcome, handler);
        }
        if !std::mem::take(&mut self.tcp.heard) && self.rest() {
            for link in self.links.values_mut() {
                if let Kind::Tcp(lane) = &mut link.lane.0 {
                    lane.trim();
                }
            }
        }
    }

    /// Breaks the lanes to hosts that have gone silent. Call it once a second.
    pub fn end_silent_links(&mut self) {
        for link in self.links.values_mut() {
            if let (Kind::Tcp(lane), None) = (&mut link.lane.0, &link.end) {
                lane.check_silence(&self.connector.resources.settings);
            }
        }
    }

    /// Has the descriptor report the next input from the network. Returns whether that is a change.
    pub fn rest(&mut self) -> bool {
        let changes = self.tcp.count() > 0 && !self.tcp.watched && self.tcp.drop_favourite(&self.links);
        // Only while it is watched is the set nested, since that makes each packet's wake-up longer.
        let event = EventData::new_u64(TCP_HAS_INPUT);
        let changes = changes && epoll::add(&self.connector, &self.tcp, event, EventFlags::IN).is_ok();
        self.tcp.watched |= changes;
        changes
    }
}

/// Listeners, and visits to them.
impl<T: Default> Node<T> {
    /// Starts to wait for clients. Returns the listener's key, and the address that it got.
    pub fn open_listener(&mut self, address: SocketAddr) -> Result<(Key, SocketAddr)> {
        self.connector.open_listener(address)
    }

    /// Turns away the clients that have not been reported yet.
    pub fn close_listener(&mut self, listener: Key) {
        self.connector.close_listener(listener);
    }

    /// Lets a client in. It dials `link`; we do so only if it takes long, which finds out whether it is still there.
    pub fn welcome(&mut self, link: LinkId, visitor: Visitor, handler: &mut impl Handler<T>) {
        visitor.welcome(self.address());
        self.connect_after(CLIENTS_HEAD_START, link, handler);
    }

    /// Starts a visit to a listener. The link stands for it and never opens: it ends if the visit fails.
    pub fn visit(
        &mut self,
        server: SocketAddr,
        from: Option<SocketAddr>,
        number: u32,
        client_id: u64,
        handler: &mut impl Handler<T>,
    ) -> LinkId {
        let link = self.links.insert(Link::new(Identity::new_zeroed()));
        if let Err(error) = self.connector.visit(link, server, from, number, client_id) {
            self.abandon(link, error, handler);
        }
        (self.expectant_polls, self.until_chores) = (EXPECTANT_POLLS, 1);
        link
    }

    /// Ends the link of a visit, if it is still there.
    pub fn abandon(&mut self, link: LinkId, error: Error, handler: &mut impl Handler<T>) {
        if self.links.get(link).is_some() {
            self.end(link, End { error, orderly: false }, handler);
        }
    }

    /// A link to nobody, which has ended so.
    pub fn dead_end(&mut self, end: End) -> LinkId {
        self.links.insert(Link { end: Some(Box::new(end)), ..Link::new(Identity::new_zeroed()) })
    }

    /// A link to the peer of `link` that has ended so, while `link` itself goes on.
    pub fn ended_copy(&mut self, link: LinkId, end: End) -> LinkId {
        let Link { peer, resource, .. } = self.links[link];
        self.links.insert(Link { resource, end: Some(Box::new(end)), ..Link::new(peer) })
    }
}

/// Sleeping, for a node that was made for it.
impl<T: Default> Node<T> {
    /// What its owner sleeps on.
    pub fn new_alarm(&self) -> Result<Alarm> {
        let alarm = Alarm::new(Arc::clone(&self.shm.doorbell), [self.connector.as_fd(), self.tcp.as_fd()]);
        alarm.map_err(|cause| Error::os("create an epoll set", cause))
    }

    /// Keeps the owner from sleeping through what the async thread has done for it.
    pub fn wake_owner(&self) {
        self.shm.doorbell.wake();
    }

    /// Has the alarm go off at the next input, and when one of the `blocked` links has room. The caller must then
    /// try those again. Returns `false` if there is work already.
    pub fn arm(&mut self, blocked: &[LinkId], handler: &mut impl Handler<T>) -> bool {
        if self.attend(handler) + self.poll_tcp(handler) > 0 || !self.tcp.drop_favourite(&self.links) {
            return false;
        }
        for &id in blocked {
            match self.links.get(id).filter(|link| link.end.is_none()).map(|link| &link.lane.0) {
                Some(Kind::Shm(lane)) => lane.want_room(),
                Some(Kind::Tcp(lane)) if lane.output.is_holding() => self.tcp.want_room(&self.links, id),
                _ => {}
            }
        }
        // The alarm reports the network from now on, so the next poll must look at it.
        self.until_chores = 1;
        self.shm.doorbell.arm()
    }
}

impl<T> AsFd for Node<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.connector.as_fd()
    }
}
