//! A send that could not be done at once, from its posting to its completion.

use rucx_ucs::pool::Key;
use rucx_uct::{Frame, Lane, LinkId, Share, Ticket};
use zerocopy::little_endian::U64;
use zerocopy::{FromZeros, IntoBytes};

use super::Peer;
use super::peer::Job;
use super::wire::{ActiveWord, Control, EAGER, MAX_SHORT, Offer, kind};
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
    Tag {
        tag: u64,
        synchronous: bool,
    },
    Active {
        word: ActiveWord,
        header: Box<[u8]>,
    },
    Put {
        address: u64,
        region: U64,
    },
    /// The data of a peer's get, from the region with this key. It has no first frame.
    Reply(u64),
    /// Bytes of its endpoint's stream. It has no first frame either.
    Stream,
}

impl Envelope {
    /// What goes in frames of its own before an offer.
    fn header(&self) -> &[u8] {
        if let Self::Active { header, .. } = self { header } else { &[] }
    }

    /// What follows the payload of its first frame, as an offer or as a whole message.
    fn trailer(&self, whole: bool) -> &[u8] {
        match self {
            Self::Put { region, .. } => region.as_bytes(),
            _ if whole => self.header(),
            _ => &[],
        }
    }

    pub fn is_put(&self) -> bool {
        matches!(self, Self::Put { .. })
    }

    fn is_synchronous(&self) -> bool {
        matches!(self, Self::Tag { synchronous: true, .. })
    }

    /// The word of its first frame, and the kinds of that as a whole message and as an offer.
    fn word_and_kinds(&self) -> (u64, u8, u8) {
        match *self {
            Self::Tag { tag, .. } => (tag, kind::TAG, kind::TAG_OFFER),
            Self::Active { word, .. } => (word.0, kind::ACTIVE, kind::ACTIVE_OFFER),
            Self::Put { address, .. } => (address, kind::PUT, kind::PUT_OFFER),
            Self::Reply(_) | Self::Stream => unreachable!("these are never in the queue"),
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
    /// The reply to a get with this key, which is to be offered.
    Admitted(u64),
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
    /// A reply has none.
    pub request: Option<Request>,
    pub envelope: Envelope,
    protocol: Protocol,
    len: usize,
    sent: usize,
    /// Whether it is a put that later one-sided operations wait for.
    pub holds_others: bool,
    /// Whether its caller has cancelled it, and the receiver has not refused.
    pub withdrawn: bool,
    /// By the engine's clock.
    pub since: u32,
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
        request: Option<Request>,
    ) -> Self {
        let (stage, status, ticket, len) = (Stage::Queued(0), Status::OK, Ticket::default(), source.size());
        Self {
            link,
            endpoint,
            stage,
            source,
            status,
            ticket,
            request,
            envelope,
            protocol,
            len,
            sent: 0,
            holds_others: false,
            withdrawn: false,
            since: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.len
    }

    fn is_eager(&self, rendezvous_from: usize) -> bool {
        self.protocol == Protocol::Eager || (self.protocol == Protocol::BySize && self.len < rendezvous_from)
    }

    /// Whether it goes as one frame.
    fn is_short(&self, lane: &mut Lane, rendezvous_from: usize) -> bool {
        let len = self.len + self.envelope.trailer(true).len();
        matches!(self.stage, Stage::Queued(0))
            && len <= MAX_SHORT
            && self.is_eager(rendezvous_from)
            && self.source.is_plain()
            && !self.envelope.is_synchronous()
            && lane.frame_limit(len) == len
    }

    fn send_short(&mut self, lane: &mut Lane) -> bool {
        let ((word, kind, _), header) = (self.envelope.word_and_kinds(), self.envelope.trailer(true));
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
        let (offer, (word, _, kind)) = (self.offer(key, lane, eager, crowded), self.envelope.word_and_kinds());
        let parts = [offer.as_bytes(), self.envelope.trailer(false)];
        let fill = |room: &mut [u8]| {
            let (first, second) = room.split_at_mut(parts[0].len());
            first.copy_from_slice(parts[0]);
            second.copy_from_slice(parts[1]);
            room.len()
        };
        if lane.send_with(kind, word, parts[0].len() + parts[1].len(), fill) {
            self.stage = if eager { Stage::Eager } else { Stage::Offered };
        }
    }

    pub fn offer(&self, key: Key, lane: &mut Lane, eager: bool, crowded: bool) -> Offer {
        let mut offer = Offer { len: (self.len as u64).into(), key: key.to_bits().into(), ..Offer::new_zeroed() };
        if eager {
            offer.flags = Offer::EAGER | if self.envelope.is_synchronous() { Offer::SYNCHRONOUS } else { 0 };
        } else if let (Source::Bytes(bytes), Some(direct)) = (&self.source, lane.direct()) {
            offer.address.set(bytes.cast::<u8>().expose_provenance().get() as u64);
            offer.epoch.set(direct.epoch());
            // A helper that loses its processor in mid-copy would hold the receiver up.
            offer.flags = if direct.is_worth_sharing() && !crowded { Offer::HELPS } else { 0 };
        }
        offer
    }

    /// Sends data as frames of `kind` and `word` while the lane takes it. Returns the number of frames.
    pub fn send_data(&mut self, kind: u8, word: u64, peer: &mut Peer, lane: &mut Lane, on_async_thread: bool) -> usize {
        let (mut frames, stop) = (0, self.len.min(self.sent + MAX_IN_TURN));
        while self.sent < stop && !self.status.is_error() && (self.source.is_plain() || !on_async_thread) {
            let (offset, mut len) = (self.sent, lane.frame_limit(self.len - self.sent));
            // SAFETY: the send is in progress and completes only after the lane's ticket, and `len` is in bounds.
            let taken = unsafe {
                match &mut self.source {
                    Source::Bytes(bytes) => {
                        lane.send_borrowed(Frame { kind, word, payload: &bytes.as_ref()[offset..][..len] })
                    }
                    pieces => lane.send_with(kind, word, len, |room| {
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
                peer.controls
                    .extend((kind == kind::DATA).then(|| Control::with_status(kind::ABORT, word, self.status)));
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

    /// What asks the peer to forget a tagged message, if it has all of that and we wait for the match.
    pub fn withdrawal(&self, key: Key) -> Option<Control> {
        let is_waiting =
            matches!((&self.envelope, self.stage), (Envelope::Tag { .. }, Stage::Offered | Stage::Unconfirmed));
        is_waiting.then(|| Control::new(kind::WITHDRAW, key.to_bits(), 0))
    }

    /// Whether it has been cancelled, and only the receiver's answer will tell how it ends.
    pub fn awaits_verdict(&self) -> bool {
        let is_unmatched = matches!(self.stage, Stage::Offered | Stage::Unconfirmed);
        self.withdrawn && (is_unmatched || (matches!(self.stage, Stage::Eager) && self.envelope.is_synchronous()))
    }

    /// What the peer must be told if the send is dropped now.
    pub fn abort_frame(&self, key: Key) -> Option<Control> {
        let word = match self.stage {
            Stage::Queued(1..) | Stage::Eager => EAGER,
            Stage::Streaming(word) => word,
            _ => return self.withdrawal(key),
        };
        Some(Control::with_status(kind::ABORT, word, Status::CANCELED))
    }

    /// Moves on a send at the front of the queue. Returns the number of data frames.
    pub fn advance(&mut self, key: Key, peer: &mut Peer, lane: &mut Lane, terms: Terms) -> usize {
        if self.is_short(lane, terms.rendezvous_from) {
            if self.send_short(lane) {
                self.let_pass(key, peer, lane);
            }
        } else if let Stage::Queued(_) = self.stage {
            self.send_offer(key, lane, self.is_eager(terms.rendezvous_from), terms.crowded);
        }
        let Stage::Eager = self.stage else { return 0 };
        let frames = self.send_data(kind::DATA, EAGER, peer, lane, terms.on_async_thread);
        if self.is_spent() && self.envelope.is_synchronous() && !self.status.is_error() {
            (self.stage, self.ticket) = (Stage::Unconfirmed, lane.ticket());
            peer.controls.extend(self.withdrawal(key).filter(|_| self.withdrawn));
        } else if self.is_spent() {
            self.let_pass(key, peer, lane);
        }
        frames
    }

    pub fn is_in_queue(&self) -> bool {
        matches!(self.stage, Stage::Queued(_) | Stage::Eager)
    }

    /// Sends it whole, if it is short and the lane takes it.
    pub fn send_immediately(&mut self, lane: &mut Lane, rendezvous_from: usize) -> bool {
        self.is_short(lane, rendezvous_from) && self.send_short(lane)
    }
}

/// What a send's turn depends on, besides its link.
#[derive(Clone, Copy)]
pub struct Terms {
    pub rendezvous_from: usize,
    pub crowded: bool,
    pub on_async_thread: bool,
}
