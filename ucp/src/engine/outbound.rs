//! A send that could not be done at once, from its posting to its completion.

use rucx_ucs::pool::Key;
use rucx_uct::{Frame, Lane, LinkId, Share, Ticket};
use zerocopy::IntoBytes;

use super::peer::Job;
use super::wire::{ActiveWord, Control, EAGER, MAX_SHORT, Offer, kind};
use super::{Core, Engine, Event, Peer};
use crate::Status;
use crate::raw::{Request, Source};

/// The most that one turn copies for one send, so that other links are served meanwhile.
const MAX_IN_TURN: usize = 1 << 20;

/// Whether a message's data waits for its receive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// If it is large.
    BySize,
    /// No.
    Eager,
    /// Yes.
    Rendezvous,
}

/// What a message is, apart from its data.
pub enum Envelope {
    Tag { tag: u64, synchronous: bool },
    Active { word: ActiveWord, header: Box<[u8]> },
}

impl Envelope {
    fn header(&self) -> &[u8] {
        if let Self::Active { header, .. } = self { header } else { &[] }
    }

    fn is_synchronous(&self) -> bool {
        matches!(self, Self::Tag { synchronous: true, .. })
    }

    /// The word of its first frame, and the kinds of that as a whole message and as an offer.
    fn word_and_kinds(&self) -> (u64, u8, u8) {
        match *self {
            Self::Tag { tag, .. } => (tag, kind::TAG, kind::TAG_OFFER),
            Self::Active { word, .. } => (word.0, kind::ACTIVE, kind::ACTIVE_OFFER),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// This much of its header has been sent.
    Queued(usize),
    /// Its data is following its offer.
    Eager,
    /// Its data has been sent, and it waits to hear of the match.
    Unconfirmed,
    Offered,
    /// To the receiver's key.
    Streaming(u64),
    /// To the receiver's address.
    Pushing(Share, u64),
    /// It is over once the lane lets go of it.
    Passing,
}

/// See the [module](self).
pub struct Outbound {
    pub link: LinkId,
    pub endpoint: u32,
    pub stage: Stage,
    pub source: Source,
    pub status: Status,
    /// Follows its last frame.
    pub ticket: Ticket,
    pub request: Request,
    envelope: Envelope,
    protocol: Protocol,
    len: usize,
    sent: usize,
}

impl Outbound {
    /// # Safety
    /// `source` stays valid until the request completes.
    pub unsafe fn new(
        link: LinkId,
        endpoint: u32,
        envelope: Envelope,
        protocol: Protocol,
        source: Source,
        request: Request,
    ) -> Self {
        let (stage, status, ticket, len) = (Stage::Queued(0), Status::OK, Ticket::default(), source.size());
        Self { link, endpoint, stage, source, status, ticket, request, envelope, protocol, len, sent: 0 }
    }

    fn is_eager(&self, rendezvous_from: usize) -> bool {
        self.protocol == Protocol::Eager || (self.protocol == Protocol::BySize && self.len < rendezvous_from)
    }

    /// Whether it goes as one frame.
    fn is_short(&self, lane: &mut Lane, rendezvous_from: usize) -> bool {
        let len = self.len + self.envelope.header().len();
        matches!(self.stage, Stage::Queued(0))
            && len <= MAX_SHORT
            && self.is_eager(rendezvous_from)
            && self.source.is_plain()
            && !self.envelope.is_synchronous()
            && lane.frame_limit(len) == len
    }

    fn send_short(&mut self, lane: &mut Lane) -> bool {
        let ((word, kind, _), header) = (self.envelope.word_and_kinds(), self.envelope.header());
        if let (Source::Bytes(bytes), []) = (&self.source, header) {
            // SAFETY: the buffer stays valid until the send completes, which waits for the lane's ticket.
            return unsafe { lane.send_borrowed(Frame { kind, word, payload: bytes.as_ref() }) };
        }
        lane.send_with(kind, word, self.len + header.len(), |room| {
            let (for_data, for_header) = room.split_at_mut(self.len);
            for_header.copy_from_slice(header);
            // SAFETY: the send is in progress, and this is all of its data.
            unsafe { self.source.read(0, for_data) + header.len() }
        })
    }

    /// Sends what is left of the header, then the offer.
    fn send_offer(&mut self, key: Key, lane: &mut Lane, eager: bool, crowded: bool) {
        while let Stage::Queued(sent) = &mut self.stage
            && let rest @ [_, ..] = &self.envelope.header()[*sent..]
        {
            let part = &rest[..lane.frame_limit(rest.len())];
            if !lane.send(Frame { kind: kind::ACTIVE_HEADER, word: 0, payload: part }) {
                return;
            }
            *sent += part.len();
        }
        let mut offer = Offer {
            len: (self.len as u64).into(),
            key: key.to_bits().into(),
            address: 0.into(),
            epoch: 0.into(),
            flags: 0,
        };
        if eager {
            offer.flags = Offer::EAGER | if self.envelope.is_synchronous() { Offer::SYNCHRONOUS } else { 0 };
        } else if let (Source::Bytes(bytes), Some(direct)) = (&self.source, lane.direct()) {
            (offer.address, offer.epoch) =
                ((bytes.cast::<u8>().expose_provenance().get() as u64).into(), direct.epoch().into());
            // A helper that loses its processor in mid-copy would hold the receiver up.
            offer.flags = if direct.is_worth_sharing() && !crowded { Offer::HELPS } else { 0 };
        }
        let (word, _, kind) = self.envelope.word_and_kinds();
        if lane.send(Frame { kind, word, payload: offer.as_bytes() }) {
            self.stage = if eager { Stage::Eager } else { Stage::Offered };
        }
    }

    /// Sends data under `word` while the lane takes it. Returns the number of frames.
    pub fn send_data(&mut self, word: u64, peer: &mut Peer, lane: &mut Lane, on_async_thread: bool) -> usize {
        let (mut frames, stop) = (0, self.len.min(self.sent + MAX_IN_TURN));
        while self.sent < stop && !self.status.is_error() && (self.source.is_plain() || !on_async_thread) {
            let (offset, mut len) = (self.sent, lane.frame_limit(self.len - self.sent));
            // SAFETY: the send is in progress and completes only after the lane's ticket, and `len` is in bounds.
            let taken = unsafe {
                match &mut self.source {
                    Source::Bytes(bytes) => {
                        lane.send_borrowed(Frame { kind: kind::DATA, word, payload: &bytes.as_ref()[offset..][..len] })
                    }
                    pieces => lane.send_with(kind::DATA, word, len, |room| {
                        len = pieces.read(offset, room);
                        len
                    }),
                }
            };
            if !taken {
                break;
            } else if len == 0 {
                log::error!("a datatype packed nothing at offset {offset} of {}; its packed size is wrong", self.len);
                self.status = Status::INVALID_PARAM;
                peer.controls.push_back(Control::with_status(kind::ABORT, word, self.status));
            }
            self.sent += len;
            frames += 1;
        }
        frames
    }

    /// Whether no more data will be sent.
    pub fn is_spent(&self) -> bool {
        self.sent == self.len || self.status.is_error()
    }

    /// Has the send complete when the lane lets go of it.
    pub fn let_pass(&mut self, key: Key, peer: &mut Peer, lane: &Lane) {
        self.stage = Stage::Passing;
        peer.passing.push_back((lane.ticket(), Job::Send(key)));
    }

    /// What the peer must be told if the send is dropped now.
    pub fn abort_frame(&self) -> Option<Control> {
        let word = match self.stage {
            Stage::Queued(1..) | Stage::Eager => EAGER,
            Stage::Streaming(word) => word,
            _ => return None,
        };
        Some(Control::with_status(kind::ABORT, word, Status::CANCELED))
    }
}

impl Core {
    fn rendezvous_from(&self, peer: &Peer, lane: &Lane) -> usize {
        let chosen = if lane.is_local() { self.thresholds.intra } else { self.thresholds.inter };
        if peer.throttles_us { 0 } else { chosen.unwrap_or(lane.eager_limit() + 1) }
    }

    /// Sends queued messages in order while the lane takes them. Returns zero if it took nothing.
    pub(super) fn send_queued(&mut self, peer: &mut Peer, lane: &mut Lane, crowded: bool) -> usize {
        let (mut count, rendezvous_from) = (0, self.rendezvous_from(peer, lane));
        // No message may pass a control frame: that may be the abort of the one before it.
        while let Some(job) = peer.queue.front().filter(|_| peer.controls.is_empty()) {
            let key = match job {
                Job::Send(key) => *key,
                Job::Flush(_) if !peer.streams.is_empty() => break,
                Job::Flush(_) => {
                    peer.passing.extend(peer.queue.pop_front().map(|flush| (lane.ticket(), flush)));
                    continue;
                }
            };
            if let Some(send) = self.outbound.get_mut(key) {
                if send.is_short(lane, rendezvous_from) {
                    if send.send_short(lane) {
                        send.let_pass(key, peer, lane);
                    }
                } else if let Stage::Queued(_) = send.stage {
                    send.send_offer(key, lane, send.is_eager(rendezvous_from), crowded);
                }
                if let Stage::Eager = send.stage {
                    count += send.send_data(EAGER, peer, lane, self.on_async_thread);
                    if send.is_spent() && send.envelope.is_synchronous() && !send.status.is_error() {
                        (send.stage, send.ticket) = (Stage::Unconfirmed, lane.ticket());
                    } else if send.is_spent() {
                        send.let_pass(key, peer, lane);
                    }
                }
                if let Stage::Queued(_) | Stage::Eager = send.stage {
                    break;
                }
            }
            peer.queue.pop_front();
            count += 1;
        }
        let clear = peer.queue.is_empty() && peer.controls.is_empty();
        peer.short_below = if clear { rendezvous_from.min(MAX_SHORT + 1) } else { 0 };
        count
    }

    /// Completes the jobs that the lane has let go of. Returns how many.
    pub(super) fn complete_passed(&mut self, peer: &mut Peer, lane: &Lane) -> usize {
        let passed = peer.passing.iter().take_while(|(ticket, _)| lane.has_passed(*ticket)).count();
        peer.passing.drain(..passed).for_each(|(_, job)| self.end_job(job, Status::OK));
        passed
    }

    /// Completes a job, with `status` unless it has failed already.
    pub(super) fn end_job(&mut self, job: Job, status: Status) {
        let send = match job {
            Job::Flush(flush) => return self.end_flush(flush, status),
            Job::Send(key) => self.outbound.remove(key),
        };
        let Some(Outbound { request, source, status: own, .. }) = send else { return };
        let status = if own.is_error() { own } else { status };
        if source.is_plain() {
            self.complete(request, status);
        } else {
            self.events.extend([Event::Retire(source), Event::Complete(request, status)]);
        }
    }
}

impl Engine {
    /// Queues a send and starts on it. A refused one gives its source back.
    pub fn post(&mut self, send: Outbound, immediate: bool) -> Result<Status, (Status, Source)> {
        let (id, request) = (send.link, send.request);
        self.node.connect(id, &mut self.core);
        if let Some(status) = self.refusal(id) {
            return Err((status, send.source));
        } else if immediate {
            return self.post_immediate(send);
        }
        Ok(self.call(request, |engine| {
            let key = engine.core.outbound.insert(send);
            let peer = &mut engine.link(id).state;
            peer.queue.push_back(Job::Send(key));
            peer.short_below = 0;
            engine.start(id);
        }))
    }

    fn post_immediate(&mut self, mut send: Outbound) -> Result<Status, (Status, Source)> {
        let id = send.link;
        self.start(id);
        let link = self.node.link(id).expect("the endpoint keeps its link");
        let (peer, lane) = (&mut link.state, &mut link.lane);
        lane.push_out();
        let possible = peer.queue.is_empty() && peer.controls.is_empty() && lane.has_room_now();
        let rendezvous_from = self.core.rendezvous_from(peer, lane);
        if !(possible && send.is_short(lane, rendezvous_from) && send.send_short(lane)) {
            return Err((Status::NO_RESOURCE, send.source));
        }
        lane.push_out();
        // A kernel that is short of memory may take less than it had room for.
        lane.let_go();
        self.start(id);
        Ok(Status::OK)
    }
}
