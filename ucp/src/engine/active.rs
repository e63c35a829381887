//! Turns the frames of active messages into events, in the order of sending.

use rucx_ucs::arch;
use rucx_ucs::pool::Key;
use rucx_uct::{Flow, LinkId};
use smallvec::SmallVec;

use super::hoard::Hoard;
use super::inbound::Purpose;
use super::inbox::Inbox;
use super::wire::{ActiveWord, Control, MAX_ACTIVE_HEADER, kind};
use super::{Body, Core, Engine, Event};
use crate::Status;

/// A whole active message, or the header and the offer of one.
pub struct Arrival {
    pub link: LinkId,
    pub word: ActiveWord,
    pub header: SmallVec<[u8; 64]>,
    pub body: Body,
    /// What it holds of the hoard.
    pub cost: usize,
}

/// A few bytes, which need no allocation.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct ShortBytes {
    bytes: [u8; Self::CAPACITY],
    len: u8,
}

impl ShortBytes {
    const CAPACITY: usize = 63;

    #[inline(always)]
    pub(crate) fn copy_of(data: &[u8]) -> Option<Self> {
        let mut bytes = [0; Self::CAPACITY];
        // SAFETY: the room is as long as the data, and our own.
        unsafe { arch::copy(data, bytes.get_mut(..data.len())?.as_mut_ptr()) };
        Some(Self { bytes, len: data.len() as u8 })
    }
}

impl std::ops::Deref for ShortBytes {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len).min(Self::CAPACITY)]
    }
}

impl std::ops::DerefMut for ShortBytes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..usize::from(self.len).min(Self::CAPACITY)]
    }
}

/// A whole active message, as it was in its frame.
pub struct ShortArrival {
    pub payload: ShortBytes,
    pub link: LinkId,
    pub word: ActiveWord,
}

impl Core {
    #[inline(always)]
    pub fn take_short_arrival(&mut self) -> ShortArrival {
        self.hoard.for_handlers -= size_of::<ShortArrival>();
        self.short_arrivals.pop_front().expect("each has an event")
    }
}

impl Inbox<'_> {
    #[inline(always)]
    pub(super) fn active(&mut self, word: ActiveWord, payload: &[u8]) -> Option<Flow> {
        let (data, header) = payload.split_at(payload.len().checked_sub(word.header_len())?);
        if payload.len() > ShortBytes::CAPACITY {
            self.announce(word, SmallVec::from_slice(header), Body::Bytes(SmallVec::from_slice(data)));
            return Some(Flow::More);
        }
        let empty = ShortBytes { bytes: [0; ShortBytes::CAPACITY], len: payload.len() as u8 };
        self.core.short_arrivals.push_back(ShortArrival { payload: empty, link: self.link, word });
        // SAFETY: the payload fits, and is in lane memory.
        unsafe { arch::copy(payload, self.core.short_arrivals.back_mut()?.payload.as_mut_ptr()) };
        self.core.hoard.for_handlers += size_of::<ShortArrival>();
        self.peer.holds += usize::from(word.reply_to().is_some());
        self.core.events.push_back(Event::ShortActive);
        Some(Flow::More)
    }

    pub(super) fn active_header(&mut self, part: &[u8]) -> Option<Flow> {
        (self.peer.active_header.len() + part.len() <= MAX_ACTIVE_HEADER).then_some(())?;
        self.peer.active_header.extend_from_slice(part);
        Some(Flow::More)
    }

    pub(super) fn active_offer(&mut self, word: ActiveWord, payload: &[u8]) -> Option<Flow> {
        (self.peer.active_header.len() == word.header_len()).then_some(())?;
        let key = self.open_transfer(payload, Purpose::Active(word))?;
        let transfer = &mut self.core.inbound[key];
        let len = transfer.len;
        if !transfer.start_holding() {
            self.announce_offered(word, Body::Transfer(key, len));
        }
        self.check_arrival(key)
    }

    /// For a message whose header came in frames of its own.
    pub(super) fn announce_offered(&mut self, word: ActiveWord, body: Body) {
        let header = SmallVec::from_vec(std::mem::take(&mut self.peer.active_header));
        self.announce(word, header, body);
    }

    fn announce(&mut self, word: ActiveWord, header: SmallVec<[u8; 64]>, body: Body) {
        // Left to itself, the optimiser branches on the length before the variant, which valgrind reports.
        let held = if let Body::Bytes(data) = &body { std::hint::black_box(data).len() } else { 0 };
        let cost = Hoard::cost(header.len() + held);
        self.core.hoard.for_handlers += cost;
        self.peer.holds += usize::from(word.reply_to().is_some());
        self.core.events.push_back(Event::Active(Box::new(Arrival { link: self.link, word, header, body, cost })));
    }
}

impl Engine {
    /// The counterpart of [`Engine::send_short`].
    #[inline(always)]
    pub fn send_active_short(&mut self, link: LinkId, word: ActiveWord, data: &[u8], header: &[u8]) -> bool {
        super::send_short_pair(self.link(link), kind::ACTIVE, word.0, data, header)
    }

    /// Ends an offered transfer without its data.
    pub fn decline(&mut self, key: Key, status: Status) {
        let Some(transfer) = self.core.inbound.remove(key) else { return };
        if let Some(link) = self.node.link(transfer.link) {
            link.state.controls.push_back(Control::with_status(kind::DONE, transfer.offer.key.get(), status));
            self.start(transfer.link);
        }
    }
}
