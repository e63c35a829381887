//! Streams: bytes from an endpoint to its partner, cut anywhere.
//!
//! Each has a queue of its own, so that a receiver that holds too much of one can pause it without holding up
//! anything else on the link.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::rc::Rc;

use rucx_uct::{Flow, Lane, LinkId};

use super::inbox::Inbox;
use super::peer::Job;
use super::wire::{Control, kind};
use super::{Core, Engine, Envelope, Peer};
use crate::Status;
use crate::raw::{Endpoint, Request};

/// Small pieces that nobody has received yet are joined up to this size.
const MAX_JOINED: usize = 16 << 10;

/// A receive on a stream. Its request's length counts the bytes that it has got.
#[derive(Clone, Copy)]
pub struct StreamReceive {
    pub request: Request,
    pub capacity: usize,
    /// It may complete with any positive multiple of this.
    pub unit: usize,
}

impl StreamReceive {
    fn filled(&self) -> usize {
        self.request.info().len
    }

    /// Takes what fits from the start of `bytes`, and returns the rest.
    fn fill<'a>(&self, bytes: &'a [u8], on_async_thread: bool) -> &'a [u8] {
        let (taken, rest) = bytes.split_at(bytes.len().min(self.capacity - self.filled()));
        self.request.write(self.filled(), taken, on_async_thread);
        self.request.set_len(self.filled() + taken.len());
        rest
    }

    fn is_content(&self) -> bool {
        self.filled() == self.capacity || (self.filled() > 0 && self.filled().is_multiple_of(self.unit))
    }
}

/// The receiving end of one stream. At most one of its two queues has anything.
#[derive(Default)]
pub struct Inlet {
    pub receives: VecDeque<StreamReceive>,
    pieces: VecDeque<Vec<u8>>,
    /// How much of the first piece has been received.
    skip: usize,
    /// The bytes that have not been received.
    pub held: usize,
    /// Whether we have paused its sender.
    pub paused: bool,
    /// Whether it is in [`Core::readable`].
    pub listed: bool,
}

/// The sending end of one stream, while it has jobs or is paused.
#[derive(Default)]
pub struct Outlet {
    /// Sends, and the flushes and the close that wait for them.
    pub jobs: VecDeque<Job>,
    pub paused: bool,
}

impl Inlet {
    /// Fills `receive` from what is held. Returns how much that took.
    fn give(&mut self, receive: &StreamReceive) -> usize {
        let before = receive.filled();
        while let Some(piece) = self.pieces.front() {
            let rest = receive.fill(&piece[self.skip..], false).len();
            self.skip = piece.len() - rest;
            if rest > 0 {
                break;
            }
            self.skip = 0;
            self.pieces.pop_front();
        }
        self.held -= receive.filled() - before;
        receive.filled() - before
    }
}

impl Inbox<'_> {
    /// The inlet of the endpoint `number`, unless that has been closed.
    fn inlet<'a>(core: &Core, peer: &'a mut Peer, number: u32) -> Option<&'a mut Inlet> {
        let to_come = if Endpoint::is_by_listener(number) {
            core.visits.contains_key(&number)
        } else {
            number >= peer.next_endpoint
        };
        (to_come || peer.endpoints.contains_key(&number)).then(|| peer.inlets.entry(number).or_default())
    }

    pub(super) fn stream(&mut self, word: u64, mut bytes: &[u8]) -> Flow {
        let number = self.peer.partner_of(word as u32);
        let Some(inlet) = Self::inlet(self.core, self.peer, number) else { return Flow::More };
        let mut flow = Flow::More;
        while let Some(receive) = inlet.receives.front().copied() {
            bytes = receive.fill(bytes, self.core.on_async_thread);
            if !receive.is_content() {
                break;
            }
            inlet.receives.pop_front();
            self.core.complete(receive.request, Status::OK);
            flow = if inlet.receives.is_empty() { Flow::Enough } else { Flow::More };
        }
        if bytes.is_empty() {
            return flow;
        }
        match inlet.pieces.back_mut() {
            Some(last) if last.len() + bytes.len() <= MAX_JOINED => last.extend_from_slice(bytes),
            _ => inlet.pieces.push_back(bytes.to_vec()),
        }
        if !std::mem::replace(&mut inlet.listed, true) {
            self.core.readable.push_back((self.link, number));
        }
        inlet.held += bytes.len();
        if inlet.held > self.core.hoard.budget() && !std::mem::replace(&mut inlet.paused, true) {
            self.core.steer(self.link, self.peer, Control::new(kind::PAUSE, number.into(), 1));
        }
        flow
    }

    /// The receive leaves its inlet meanwhile, so that closing the endpoint cannot give its buffer back.
    pub(super) fn place_for_stream(&mut self, word: u64, len: usize) -> Option<NonNull<u8>> {
        let receives = &mut self.peer.inlets.get_mut(&(word as u32))?.receives;
        let place = receives.front().and_then(|receive| receive.request.place(receive.filled(), len))?;
        self.peer.stream_landing = receives.pop_front();
        Some(place)
    }

    pub(super) fn stream_landed(&mut self, word: u64, len: usize) -> Option<Flow> {
        let receive = self.peer.stream_landing.take()?;
        receive.request.set_len(receive.filled() + len);
        match self.peer.inlets.get_mut(&(word as u32)) {
            Some(inlet) => inlet.receives.push_front(receive),
            None => self.core.complete(receive.request, Status::CANCELED),
        }
        Some(self.stream(word, &[]))
    }
}

impl Core {
    /// Sends queued stream data while the lane takes it.
    pub(super) fn send_stream_data(&mut self, peer: &mut Peer, lane: &mut Lane) -> usize {
        if peer.outlets.is_empty() {
            return 0;
        }
        let (mut count, mut outlets) = (0, std::mem::take(&mut peer.outlets));
        outlets.retain(|&number, outlet| {
            while let Some(job) = outlet.jobs.front() {
                match job {
                    &Job::Send(key) => {
                        if let Some(send) = self.outbound.get_mut(key) {
                            if !outlet.paused {
                                count += send.send_data(kind::STREAM, number.into(), peer, lane, self.on_async_thread);
                            }
                            if !send.is_spent() {
                                break;
                            }
                            send.let_pass(key, peer, lane);
                        }
                    }
                    Job::Close(_) if !Control::new(kind::CLOSED, number.into(), 0).send(lane) => break,
                    Job::Flush(Some(flush)) => {
                        peer.passing.push_back((lane.ticket(), Job::Flushed(Rc::clone(flush), Status::OK)))
                    }
                    _ => {}
                }
                outlet.jobs.pop_front();
            }
            outlet.paused || !outlet.jobs.is_empty()
        });
        peer.outlets = outlets;
        count
    }

    /// Ends the receives of a stream that has ended. Each still reports how much it has got.
    pub(super) fn end_receives(&mut self, inlet: &mut Inlet, status: Status) {
        inlet.receives.drain(..).for_each(|receive| self.complete(receive.request, status));
    }
}

impl Envelope {
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Stream)
    }
}

impl Engine {
    /// The counterpart of [`Engine::send_short`].
    #[inline]
    pub fn stream_short(&mut self, id: LinkId, number: u32, data: &[u8]) -> bool {
        let peer = &self.link(id).state;
        let frame = rucx_uct::Frame { kind: kind::STREAM, word: number.into(), payload: data };
        !peer.outlets.contains_key(&number) && self.send_short(id, frame)
    }

    pub fn stream_receive(&mut self, id: LinkId, number: u32, receive: StreamReceive) -> Status {
        if let Err(status) = self.core.admit() {
            return self.refuse(receive.request, status);
        }
        receive.request.set_since(self.core.clock);
        self.call(receive.request, |engine| engine.post_stream_receive(id, number, receive))
    }

    pub(super) fn post_stream_receive(&mut self, id: LinkId, number: u32, receive: StreamReceive) {
        let link = self.node.link(id).expect("the endpoint keeps its link");
        let ended = link.end().map(|end| end.error.status).filter(|_| link.state.wound_up);
        let is_next = link.state.stream_landing.is_none();
        let inlet = link.state.inlets.entry(number).or_default();
        // The last bytes of a stream are not given to a receive that would fail with them.
        let usable = ended.is_none()
            || inlet.held >= receive.capacity
            || (inlet.held > 0 && inlet.held.is_multiple_of(receive.unit));
        let taken = if usable { inlet.give(&receive) } else { 0 };
        match ended {
            _ if receive.is_content() && (taken > 0 || (is_next && inlet.receives.is_empty())) => {
                self.core.complete(receive.request, Status::OK);
            }
            Some(status) => self.core.complete(receive.request, status),
            None => inlet.receives.push_back(receive),
        }
        self.resume_if_drained(id, number);
        self.watch_for_death(id);
    }

    /// Returns whether `request` was a stream receive that had got nothing yet.
    pub fn cancel_stream_receive(&mut self, request: Request) -> bool {
        let is_it = |receive: &StreamReceive| receive.request == request && receive.filled() == 0;
        let find = |peer: &Peer| {
            peer.inlets.iter().find_map(|(&number, inlet)| Some((number, inlet.receives.iter().position(is_it)?)))
        };
        let found = self.node.links().iter().find_map(|(id, link)| Some((id, find(&link.state)?)));
        found
            .and_then(|(id, (number, index))| self.link(id).state.inlets.get_mut(&number)?.receives.remove(index))
            .is_some()
    }

    pub fn stream_held(&mut self, id: LinkId, number: u32) -> usize {
        self.link(id).state.inlets.get(&number).map_or(0, |inlet| inlet.held)
    }

    /// The oldest bytes that the endpoint `number` holds.
    pub fn stream_take(&mut self, id: LinkId, number: u32) -> Option<Vec<u8>> {
        let inlet = self.link(id).state.inlets.get_mut(&number)?;
        let mut piece = inlet.pieces.pop_front()?;
        piece.drain(..std::mem::take(&mut inlet.skip));
        inlet.held -= piece.len();
        self.resume_if_drained(id, number);
        Some(piece)
    }

    /// Lets a paused sender go on if half of what it had sent has been taken.
    fn resume_if_drained(&mut self, id: LinkId, number: u32) {
        let half = self.core.hoard.budget() / 2;
        let peer = &mut self.link(id).state;
        if peer.inlets.get_mut(&number).is_some_and(|inlet| inlet.held <= half && std::mem::take(&mut inlet.paused)) {
            self.resume_sender(id, number);
        }
    }

    pub(super) fn resume_sender(&mut self, id: LinkId, number: u32) {
        self.link(id).state.controls.push_back(Control::new(kind::PAUSE, number.into(), 0));
        self.start(id);
    }

    /// An endpoint that has got stream data since it was last given by this, and still holds some.
    pub fn next_readable(&mut self) -> Option<Rc<Endpoint>> {
        while let Some((id, number)) = self.core.readable.pop_front() {
            let Some(peer) = self.node.link(id).map(|link| &mut link.state) else { continue };
            let Some(inlet) = peer.inlets.get_mut(&number) else { continue };
            inlet.listed = false;
            if let Some(endpoint) = peer.endpoints.get(&number).filter(|_| !inlet.pieces.is_empty()) {
                return Some(Rc::clone(endpoint));
            }
        }
        None
    }

    /// Lists an endpoint that has just come to a link, where data may have been waiting for it.
    pub fn list_if_readable(&mut self, id: LinkId, number: u32) {
        if let Some(inlet) = self.link(id).state.inlets.get_mut(&number).filter(|inlet| !inlet.pieces.is_empty()) {
            inlet.listed = true;
            self.core.readable.retain(|&listed| listed != (id, number));
            self.core.readable.push_back((id, number));
        }
    }
}
