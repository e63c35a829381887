//! What the frames between two workers mean.
//!
//! A short message is one frame. Any other starts with an [`Offer`]. An *eager* offer is followed by its data at once.
//! A *rendezvous* offer waits for a receive, and the receiver then asks for a stream or shares a direct copy.
//! Transfers are named by the slab keys of each side, never by pointers.

use rucx_uct::{Frame, Lane};
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The longest message that is sent as one frame.
pub const MAX_SHORT: usize = 8 << 10;
/// The longest get whose data fits an answer.
pub const MAX_WORD_GET: usize = 16;
/// The longest header of an active message.
pub const MAX_ACTIVE_HEADER: usize = (1 << 15) - 1;

/// Each says what its word and its payload are.
pub mod kind {
    use crate::engine::{Atomic, AtomicOp, Width};

    /// The tag; the message.
    pub const TAG: u8 = 1;
    /// The tag; an offer.
    pub const TAG_OFFER: u8 = 2;
    /// An `ActiveWord`; the data, then the header.
    pub const ACTIVE: u8 = 3;
    /// Nothing; a part of the header of the next active offer.
    pub const ACTIVE_HEADER: u8 = 4;
    /// An `ActiveWord`; an offer.
    pub const ACTIVE_OFFER: u8 = 5;
    /// The receiver's key, or `EAGER`; the next part of the data.
    pub const DATA: u8 = 6;
    /// The sender's key; the receiver's key.
    pub const STREAM_IT: u8 = 7;
    /// The sender's key; the share and the receiver's buffer.
    pub const SHARE_IT: u8 = 8;
    /// The sender's key; the status of its send.
    pub const DONE: u8 = 9;
    /// The receiver's key, or `EAGER`; the status of its receive.
    pub const ABORT: u8 = 10;
    /// Whether all further tagged messages must wait for their receives; nothing.
    pub const THROTTLE: u8 = 11;
    /// The address; the data, then the region's key.
    pub const PUT: u8 = 12;
    /// The address; an offer, then the region's key.
    pub const PUT_OFFER: u8 = 13;
    /// The address; a `GetRequest`.
    pub const GET: u8 = 14;
    /// The origin's key; the target's key, and its epoch above a bit for whether it helps.
    pub const GET_OFFER: u8 = 15;
    /// The address; the region's key and the length.
    pub const GET_WORD: u8 = 16;
    /// Nothing; nothing. Asks for an answer once all before it has taken effect.
    pub const CONFIRM: u8 = 17;
    /// The status; the value. Answers come in the order of the frames that ask for them.
    pub const ANSWER: u8 = 18;
    /// The endpoint's number; the next bytes of its stream.
    pub const STREAM: u8 = 19;
    /// The endpoint's number; whether its partner's stream must wait.
    pub const PAUSE: u8 = 20;
    /// The number of an endpoint that was made through a listener and has been closed; nothing.
    pub const CLOSED: u8 = 21;
    /// The sender's key; nothing. Asks for a tagged message back. The answer is `DONE` or `TOO_LATE`.
    pub const WITHDRAW: u8 = 22;
    /// Nothing; nothing. The process is exiting with success, and may not destroy its worker.
    pub const LEAVING: u8 = 23;
    /// Whether it is the answer to one; nothing. Asks for a sign of life.
    pub const PING: u8 = 24;
    /// The sender's key; nothing.
    pub const TOO_LATE: u8 = 25;
    /// The lowest of the atomics: the address; the region's key, the operand and any expected value.
    pub const ATOMIC: u8 = 0x40;
    const WIDE: u8 = 8;
    const FETCHES: u8 = 16;

    pub fn of_atomic(atomic: Atomic, fetches: bool) -> u8 {
        ATOMIC | atomic.op as u8 | (u8::from(atomic.width == Width::Wide) * WIDE) | (u8::from(fetches) * FETCHES)
    }

    /// The posted form, if `kind` is an atomic.
    pub fn without_fetch(kind: u8) -> Option<u8> {
        (kind >= ATOMIC).then_some(kind & !FETCHES)
    }

    pub fn to_atomic(kind: u8) -> Option<(AtomicOp, Width, bool)> {
        let op = *AtomicOp::ALL.get(usize::from(kind & !(WIDE | FETCHES) ^ ATOMIC))?;
        Some((op, if kind & WIDE != 0 { Width::Wide } else { Width::Narrow }, kind & FETCHES != 0))
    }
}

/// In place of a key: the eager message that is under way.
pub const EAGER: u64 = 0;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Offer {
    pub len: U64,
    pub key: U64,
    /// Of the sender's buffer, or zero if it cannot be copied directly.
    pub address: U64,
    pub epoch: U64,
    pub flags: u8,
}

impl Offer {
    pub const EAGER: u8 = 1;
    /// The sender of an eager message waits to hear of the match.
    pub const SYNCHRONOUS: u8 = 2;
    /// The sender will do a part of a direct copy.
    pub const HELPS: u8 = 4;

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct GetRequest {
    pub region: U64,
    pub len: U64,
    /// The origin's, for the data or the offer.
    pub key: U64,
    pub wants_offer: u8,
}

/// From the lowest bit up: 16 bits of id, 15 of header length, whether a reply is wanted, and the sender's endpoint.
#[derive(Clone, Copy)]
pub struct ActiveWord(pub u64);

impl ActiveWord {
    const REPLY: u64 = 1 << 31;

    pub fn new(id: u16, header_len: usize, reply_to: Option<u32>) -> Self {
        let reply = reply_to.map_or(0, |number| Self::REPLY | u64::from(number) << 32);
        Self(u64::from(id) | ((header_len & MAX_ACTIVE_HEADER) as u64) << 16 | reply)
    }

    pub fn id(self) -> u16 {
        self.0 as u16
    }

    pub fn header_len(self) -> usize {
        (self.0 >> 16) as usize & MAX_ACTIVE_HEADER
    }

    pub fn reply_to(self) -> Option<u32> {
        (self.0 & Self::REPLY != 0).then_some((self.0 >> 32) as u32)
    }
}

/// A small frame that steers a transfer. These pass any messages that are queued.
#[derive(Clone, Copy)]
pub struct Control {
    pub kind: u8,
    pub word: u64,
    pub values: [u64; 2],
}

impl Control {
    pub fn new(kind: u8, word: u64, value: u64) -> Self {
        Self { kind, word, values: [value, 0] }
    }

    pub fn with_status(kind: u8, word: u64, status: crate::Status) -> Self {
        Self::new(kind, word, status.0 as u64)
    }

    pub fn status(&self) -> crate::Status {
        crate::Status((self.values[0] as i8).min(0))
    }

    pub fn send(&self, lane: &mut Lane) -> bool {
        lane.send(Frame { kind: self.kind, word: self.word, payload: self.values.map(U64::new).as_bytes() })
    }

    pub fn parse(Frame { kind, word, payload }: Frame<'_>) -> Option<Self> {
        Some(Self { kind, word, values: <[U64; 2]>::read_from_bytes(payload).ok()?.map(U64::get) })
    }
}
