//! One-sided operations, at the side that owns the memory. Every access is checked here, whatever the origin did.

use std::ptr::{self, NonNull};
use std::sync::Weak;
use std::sync::atomic::{Ordering, fence};

use hashbrown::HashMap;
use rucx_ucs::arch;
use rucx_ucs::pool::Key;
use rucx_uct::Flow;
use zerocopy::FromBytes;
use zerocopy::little_endian::U64;

use super::atomic::{Atomic, AtomicOp};
use super::inbound::Purpose;
use super::inbox::Inbox;
use super::outbound::Stage;
use super::wire::{Control, GetRequest, MAX_WORD_GET, kind};
use super::{Engine, Envelope, Outbound, Protocol, Shared};
use crate::Status;
use crate::raw::memory::{self, Region};
use crate::raw::{Access, Source};

/// The regions that peers have named to this engine.
#[derive(Default)]
pub struct Regions {
    last: Option<Region>,
    known: HashMap<u64, Region>,
    /// For a region to find us by.
    pub engine: Weak<Shared>,
}

impl Regions {
    /// The memory of an access that is allowed. It stays valid until the engine is next left, or for a transfer
    /// that names its region, until that ends.
    #[inline]
    fn admit(&mut self, key: u64, address: u64, len: usize, access: Access) -> Option<NonNull<u8>> {
        let region = self.last.filter(|last| last.key == key).or_else(|| self.find(key));
        let place = region.and_then(|region| region.admit(address, len, access));
        place.and(NonNull::new(ptr::with_exposed_provenance_mut(address as usize))).or_else(|| refused(address, len))
    }

    #[inline(never)]
    fn find(&mut self, key: u64) -> Option<Region> {
        self.last = self.known.get(&key).copied().or_else(|| {
            let region = memory::look_up(key, &self.engine)?;
            self.known.insert(key, region);
            Some(region)
        });
        self.last
    }
}

#[cold]
fn refused<T>(address: u64, len: usize) -> Option<T> {
    static REPORTED: std::sync::Once = std::sync::Once::new();
    REPORTED.call_once(|| {
        log::error!(
            "refused a peer's access to {len} bytes at {address:#x}: its key is not, or no longer, one for that \
             memory; peers must flush before their target unmaps"
        );
    });
    None
}

impl Inbox<'_> {
    pub(super) fn put(&mut self, address: u64, payload: &[u8]) -> Option<Flow> {
        let (data, region) = U64::read_from_suffix(payload).ok()?;
        // The program may be watching this memory from another thread, and must see earlier puts first.
        fence(Ordering::Release);
        match self.core.regions.admit(region.get(), address, data.len(), Access::WRITE) {
            // SAFETY: the place was just admitted, and is not lane memory.
            Some(place) => unsafe { arch::copy(data, place.as_ptr()) },
            None => self.peer.refused_access = true,
        }
        Some(Flow::More)
    }

    pub(super) fn put_offer(&mut self, address: u64, payload: &[u8]) -> Option<Flow> {
        let (offer, region) = U64::read_from_suffix(payload).ok()?;
        fence(Ordering::Release);
        let key = self.open_transfer(offer, Purpose::Put { region: region.get(), place: None })?;
        let transfer = &mut self.core.inbound[key];
        let place = self.core.regions.admit(region.get(), address, transfer.len, Access::WRITE);
        transfer.purpose = Purpose::Put { region: region.get(), place };
        if place.is_none() {
            (transfer.status, self.peer.refused_access) = (Status::INVALID_ADDR, true);
        }
        self.core.begin(self.link, Some(self.peer), key);
        self.check_arrival(key)
    }

    pub(super) fn get(&mut self, address: u64, payload: &[u8]) -> Option<Flow> {
        let GetRequest { region, len, key, wants_offer } = GetRequest::read_from_bytes(payload).ok()?;
        let len = usize::try_from(len.get()).ok()?;
        let Some(place) = self.core.regions.admit(region.get(), address, len, Access::READ) else {
            self.core.steer(self.link, self.peer, Control::with_status(kind::ABORT, key.get(), Status::INVALID_ADDR));
            return Some(Flow::More);
        };
        let (envelope, source) =
            (Envelope::Reply(region.get()), Source::Bytes(NonNull::slice_from_raw_parts(place, len)));
        // SAFETY: unmapping waits for a send whose envelope names the region.
        let mut reply = unsafe { Outbound::new(self.link, 0, envelope, Protocol::BySize, source, None) };
        reply.stage = if wants_offer != 0 { Stage::Admitted(key.get()) } else { Stage::Streaming(key.get()) };
        self.peer.replies.push_back(self.core.outbound.insert(reply));
        self.core.make_due(self.link, self.peer);
        Some(Flow::Enough)
    }

    pub(super) fn get_word(&mut self, Control { word: address, values: [region, len], .. }: Control) -> Option<Flow> {
        let len = usize::try_from(len).ok().filter(|&len| len <= MAX_WORD_GET)?;
        let value = self.core.regions.admit(region, address, len, Access::READ).map(|place| {
            let mut value = [0; MAX_WORD_GET];
            // SAFETY: the place was just admitted.
            unsafe { ptr::copy_nonoverlapping(place.as_ptr(), value.as_mut_ptr(), len) };
            value
        });
        Some(self.give_answer(value))
    }

    pub(super) fn atomic(&mut self, kind: u8, address: u64, payload: &[u8]) -> Option<Flow> {
        let (op, width, fetches) = kind::to_atomic(kind)?;
        let ([region, operand], rest) = <[U64; 2]>::read_from_prefix(payload).ok()?;
        let expected = if op == AtomicOp::CompareAndSwap { U64::read_from_bytes(rest).ok()?.get() } else { 0 };
        address.is_multiple_of(width as u64).then_some(())?;
        let place = self.core.regions.admit(region.get(), address, width as usize, Access::all());
        let old = place.map(|place| {
            let mut old = [0; MAX_WORD_GET];
            // SAFETY: the word is aligned, and was just admitted.
            unsafe {
                Atomic { op, width, operand: operand.get(), expected }
                    .apply(place, Some(NonNull::from(&mut old).cast()))
            };
            old
        });
        if fetches {
            return Some(self.give_answer(old));
        }
        self.peer.refused_access |= old.is_none();
        Some(Flow::More)
    }

    /// All that came before this has been done.
    pub(super) fn confirm(&mut self) -> Flow {
        let clean = !std::mem::take(&mut self.peer.refused_access);
        self.give_answer(clean.then_some([0; MAX_WORD_GET]))
    }

    /// `None` is a refusal.
    fn give_answer(&mut self, value: Option<[u8; MAX_WORD_GET]>) -> Flow {
        let status = if value.is_some() { Status::OK } else { Status::INVALID_ADDR };
        let values: [U64; 2] = zerocopy::transmute!(value.unwrap_or_default());
        self.core.steer(
            self.link,
            self.peer,
            Control { kind: kind::ANSWER, word: status.0 as u64, values: values.map(U64::get) },
        );
        Flow::More
    }
}

impl Engine {
    /// Admits no more accesses to a region that has left the table. Returns whether earlier ones are still going on.
    pub(super) fn forget_region(&mut self, key: u64) -> bool {
        self.core.regions.last = None;
        self.core.regions.known.remove(&key);
        let is_put = |purpose| matches!(purpose, Purpose::Put { region, place: Some(_) } if region == key);
        let is_reply = |(_, send): (Key, &Outbound)| matches!(send.envelope, Envelope::Reply(region) if region == key);
        self.core.inbound.iter().any(|(_, transfer)| is_put(transfer.purpose))
            || self.core.outbound.iter().any(is_reply)
    }
}
