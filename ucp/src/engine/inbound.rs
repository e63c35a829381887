//! A message that began with an offer, from then until its receive completes.

use std::ptr::NonNull;

use rucx_ucs::pool::Key;
use rucx_uct::{Flow, LinkId, Share};
use smallvec::SmallVec;
use zerocopy::{FromBytes, FromZeros};

use super::hoard::Hoard;
use super::inbox::Inbox;
use super::wire::{ActiveWord, Control, EAGER, Offer, kind};
use super::{Body, Core, Peer};
use crate::Status;
use crate::raw::{Request, TagInfo};

/// A peer's word on a length buys no more memory than this before the data comes.
const MAX_RESERVED: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Purpose {
    Tag,
    Active(ActiveWord),
    /// Its place is in this region, unless it was refused.
    Put {
        region: u64,
        place: Option<NonNull<u8>>,
    },
    Get,
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// Its data waits at the sender.
    Offered,
    /// Its data comes in frames.
    Arriving,
    Pulling(Share),
    /// No more will come.
    Over,
}

pub struct Inbound {
    pub link: LinkId,
    pub offer: Offer,
    pub len: usize,
    pub stage: Stage,
    pub purpose: Purpose,
    arrived: usize,
    /// Eager data that came before its receive. The rest then goes here too.
    held: Option<Vec<u8>>,
    pub receive: Option<Request>,
    /// After an error, data is thrown away.
    pub status: Status,
    /// Whether the picker waits for its time.
    pub timed: bool,
    /// Whether the lane is reading a frame straight into its destination.
    is_landing: bool,
}

impl Inbound {
    fn new(link: LinkId, offer: Offer, purpose: Purpose) -> Self {
        let stage = if offer.has(Offer::EAGER) { Stage::Arriving } else { Stage::Offered };
        let len = offer.len.get() as usize;
        Self {
            link,
            offer,
            len,
            stage,
            purpose,
            arrived: 0,
            held: None,
            receive: None,
            status: Status::OK,
            timed: false,
            is_landing: false,
        }
    }

    /// A long get, which has not been asked for yet.
    pub fn get(link: LinkId, address: u64, len: usize, request: Request) -> Self {
        let offer = Offer { len: (len as u64).into(), address: address.into(), ..Offer::new_zeroed() };
        Self { receive: Some(request), ..Self::new(link, offer, Purpose::Get) }
    }

    pub fn is_unanswered_get(&self) -> bool {
        matches!(self.purpose, Purpose::Get) && self.offer.key == 0 && self.arrived == 0
    }

    /// Takes the request of a get by the endpoint `number`, unless another party is writing its buffer.
    /// The rest of its data is thrown away.
    pub fn cancel_get(&mut self, number: u32) -> Option<Request> {
        let is_free =
            matches!(self.purpose, Purpose::Get) && !matches!(self.stage, Stage::Pulling(_)) && !self.is_landing;
        self.receive.take_if(|get| is_free && get.is_of_endpoint(number))
    }

    /// Whether it is known where its data goes.
    fn has_destination(&self) -> bool {
        self.receive.is_some() || matches!(self.purpose, Purpose::Put { .. } | Purpose::Get)
    }

    /// The part of its destination at `offset`, if that is one run of memory. The part lies within its length.
    pub fn destination(&self, offset: usize, len: usize) -> Option<NonNull<u8>> {
        match self.purpose {
            // SAFETY: the whole length was admitted.
            Purpose::Put { place, .. } => place.map(|place| unsafe { place.add(offset) }),
            _ => self.receive?.place(offset, len),
        }
    }

    /// Prepares to keep the data of an eager message. Returns whether it is one.
    pub fn start_holding(&mut self) -> bool {
        self.held = self.offer.has(Offer::EAGER).then(|| Vec::with_capacity(self.len.min(MAX_RESERVED)));
        self.held.is_some()
    }

    /// Its envelope may wait long for a receive, which will take no data.
    fn spoil(&mut self, status: Status) {
        self.status = status;
        self.held.iter_mut().for_each(|held| *held = Vec::new());
    }

    /// Where the next `len` bytes belong, if that is one run of memory.
    fn place(&mut self, len: usize) -> Option<NonNull<u8>> {
        if self.status.is_error() {
            return None;
        }
        let Some(held) = &mut self.held else { return self.destination(self.arrived, len) };
        if held.try_reserve(len).is_err() {
            let len = self.len;
            log::error!(
                "out of memory for an unexpected message of {len} bytes; lower UCX_RNDV_THRESH, or raise ulimit -v"
            );
            self.spoil(Status::NO_MEMORY);
            return None;
        }
        NonNull::new(held.spare_capacity_mut().as_mut_ptr().cast())
    }

    /// # Safety
    /// The bytes have been written to what `place` gave.
    unsafe fn placed(&mut self, len: usize) {
        if let Some(held) = &mut self.held {
            // SAFETY: the caller's promise.
            unsafe { held.set_len(held.len() + len) };
        }
    }
}

impl Inbox<'_> {
    /// Reads an offer.
    pub(super) fn open_transfer(&mut self, payload: &[u8], purpose: Purpose) -> Option<Key> {
        let offer = Offer::read_from_bytes(payload).ok().filter(|_| self.peer.arriving.is_none())?;
        isize::try_from(offer.len.get()).ok()?;
        let key = self.core.inbound.insert(Inbound::new(self.link, offer, purpose));
        self.peer.arriving = offer.has(Offer::EAGER).then_some(key);
        Some(key)
    }

    /// The transfer that `word` names, if this peer may send it `len` more bytes.
    pub(super) fn arriving(&mut self, word: u64, len: usize) -> Option<(Key, &mut Inbound)> {
        let key = if word == EAGER { self.peer.arriving? } else { Key::from_bits(word) };
        let transfer = self.core.inbound.get_mut(key)?;
        let valid = transfer.link == self.link && matches!(transfer.stage, Stage::Arriving);
        (valid && len <= transfer.len - transfer.arrived).then_some((key, transfer))
    }

    pub(super) fn data(&mut self, word: u64, part: &[u8]) -> Option<Flow> {
        let on_async_thread = self.core.on_async_thread;
        let (key, transfer) = self.arriving(word, part.len())?;
        if let Some(place) = transfer.place(part.len()) {
            // SAFETY: the place has room for the part, and is not lane memory.
            unsafe {
                std::ptr::copy_nonoverlapping(part.as_ptr(), place.as_ptr(), part.len());
                transfer.placed(part.len());
            }
        } else if let Some(receive) = transfer.receive.filter(|_| !transfer.status.is_error()) {
            receive.write(transfer.arrived, part, on_async_thread);
        }
        transfer.arrived += part.len();
        self.peer.origin.note_headway();
        self.check_arrival(key)
    }

    pub(super) fn place_for_data(&mut self, word: u64, len: usize) -> Option<NonNull<u8>> {
        let (_, transfer) = self.arriving(word, len)?;
        transfer.place(len).inspect(|_| transfer.is_landing = true)
    }

    pub(super) fn data_landed(&mut self, word: u64, len: usize) -> Option<Flow> {
        let (key, transfer) = self.arriving(word, len)?;
        // SAFETY: the lane has filled what `place_for_data` gave.
        unsafe { transfer.placed(len) };
        transfer.is_landing = false;
        transfer.arrived += len;
        self.check_arrival(key)
    }

    /// The sender has given up.
    pub(super) fn abort(&mut self, word: u64, status: Status) -> Option<()> {
        if word == EAGER && self.peer.arriving.is_none() {
            self.peer.active_header.clear();
            return Some(());
        }
        let (key, transfer) = self.arriving(word, 0).filter(|_| status.is_error())?;
        transfer.spoil(status);
        transfer.arrived = transfer.len;
        self.check_arrival(key).map(drop)
    }

    /// Moves a transfer on if all of its frames have come.
    pub(super) fn check_arrival(&mut self, key: Key) -> Option<Flow> {
        let whole =
            |transfer: &&mut Inbound| matches!(transfer.stage, Stage::Arriving) && transfer.arrived == transfer.len;
        let Some(transfer) = self.core.inbound.get_mut(key).filter(whole) else { return Some(Flow::More) };
        transfer.stage = Stage::Over;
        self.peer.arriving.take_if(|arriving| *arriving == key);
        if transfer.has_destination() {
            self.core.finish_transfer(self.link, Some(self.peer), key);
            return Some(self.core.flow_after_receive());
        }
        if let Purpose::Active(word) = transfer.purpose {
            match self.core.take_held(key) {
                Ok(data) => self.announce_offered(word, Body::Bytes(SmallVec::from_vec(data))),
                Err(_) => self.peer.active_header.clear(),
            }
        }
        Some(Flow::More)
    }
}

impl Core {
    /// Ends the transfer of an eager active message.
    fn take_held(&mut self, key: Key) -> Result<Vec<u8>, Status> {
        let transfer = self.inbound.remove(key).expect("the transfer is open");
        transfer.status.into_result().map(|()| transfer.held.unwrap_or_default())
    }

    /// Gives a transfer its receive. The peer is missing if its link has been forgotten.
    pub(super) fn attach(&mut self, link: LinkId, peer: Option<&mut Peer>, key: Key, tag: u64, receive: Request) {
        let transfer = &mut self.inbound[key];
        transfer.receive = Some(receive);
        if !receive.accept(TagInfo { tag, len: transfer.len }) && !transfer.status.is_error() {
            transfer.status = Status::MESSAGE_TRUNCATED;
        }
        self.begin(link, peer, key);
    }

    /// Goes on with a transfer whose destination has just become known.
    pub(super) fn begin(&mut self, link: LinkId, peer: Option<&mut Peer>, key: Key) {
        let transfer = &self.inbound[key];
        match (transfer.stage, peer) {
            (Stage::Arriving | Stage::Pulling(_), _) => {}
            (Stage::Offered, Some(peer)) if transfer.len > 0 && !transfer.status.is_error() => {
                peer.matched.push_back(key);
                self.make_due(link, peer);
            }
            (_, peer) => self.finish_transfer(link, peer, key),
        }
    }

    /// Completes a transfer's receive, and tells the sender if that is waiting to hear.
    pub(super) fn finish_transfer(&mut self, link: LinkId, peer: Option<&mut Peer>, key: Key) {
        let transfer = self.inbound.remove(key).expect("the transfer is open");
        if transfer.held.is_some() {
            self.hoard.release(Hoard::cost(transfer.len));
        }
        let unwatched = transfer.receive.is_some_and(Request::is_unwatched);
        if let Some(receive) = transfer.receive {
            if let Some(held) = transfer.held.as_ref().filter(|_| !transfer.status.is_error()) {
                receive.write(0, held, self.on_async_thread);
            }
            self.complete(receive, transfer.status);
        }

        let Some(peer) = peer else { return };
        if transfer.held.is_some() {
            // The hoard may have shrunk enough to relax.
            self.make_due(link, peer);
        }
        if matches!(transfer.purpose, Purpose::Get) {
            peer.origin.note_unwatched(unwatched, transfer.status);
        }
        peer.origin.long_gets -= usize::from(matches!(transfer.purpose, Purpose::Get));
        if let Some(picker) = peer.picker.as_mut().filter(|_| transfer.timed) {
            picker.finished(transfer.len);
        }
        // The sender of a stream knows when it is done.
        if !matches!(transfer.stage, Stage::Over) || transfer.offer.has(Offer::SYNCHRONOUS) {
            self.steer(link, peer, Control::with_status(kind::DONE, transfer.offer.key.get(), Status::OK));
        }
    }

    /// Ends a transfer whose link has ended. A message that has not matched yet will fail the receive that takes it.
    pub(super) fn fail_transfer(&mut self, key: Key, status: Status) {
        let transfer = &mut self.inbound[key];
        let eager_active = matches!((transfer.purpose, transfer.stage), (Purpose::Active(_), Stage::Arriving));
        transfer.stage = Stage::Over;
        transfer.spoil(status);
        if transfer.has_destination() {
            let link = transfer.link;
            self.finish_transfer(link, None, key);
        } else if eager_active {
            drop(self.take_held(key));
        }
    }
}
