//! Memory that peers may access, and the keys that let them.
//!
//! - A process has one table of regions. An engine copies an entry when a peer first names it, and signs up with it.
//! - Unmapping takes the entry out of the table and of each engine that has signed up, and waits for the transfers
//!   that those have admitted. So no access comes after it, and no access takes a lock.

use std::ptr::NonNull;
use std::sync::Weak;

use bitflags::bitflags;
use hashbrown::HashMap;
use rucx_ucs::fork::PerProcess;
use rucx_uct::{Allocation, Locator, Window};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::Endpoint;
use crate::engine::Shared;
use crate::{Context, Error, Result, Status};

bitflags! {
    /// What peers may do with a region. An atomic needs both.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Access: u8 {
        /// Get.
        const READ = 1;
        /// Put.
        const WRITE = 2;
    }
}

/// A range of its owner's addresses, with a key that is never used for another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Region {
    pub key: u64,
    start: u64,
    len: u64,
    access: Access,
}

impl Region {
    /// The offset of `len` bytes at `address`, if they may be accessed so.
    #[inline(always)]
    pub fn admit(&self, address: u64, len: usize, access: Access) -> Option<usize> {
        let offset = address.wrapping_sub(self.start);
        (offset <= self.len && len as u64 <= self.len - offset && self.access.contains(access))
            .then_some(offset as usize)
    }
}

struct Entry {
    region: Region,
    users: Vec<Weak<Shared>>,
}

static TABLE: PerProcess<HashMap<u64, Entry>> = PerProcess::new();

/// The region that `key` names. `user` will be told before it goes.
pub(crate) fn look_up(key: u64, user: &Weak<Shared>) -> Option<Region> {
    let mut table = TABLE.get().lock();
    let entry = table.get_mut(&key)?;
    entry.users.retain(|other| other.strong_count() > 0);
    entry.users.push(Weak::clone(user));
    Some(entry.region)
}

/// A region of this process. Dropping it unmaps it, which must not happen inside a datatype's callback.
pub struct Memory {
    region: Region,
    allocation: Option<Allocation>,
}

impl Memory {
    /// Opens the caller's memory to peers that are given its key.
    ///
    /// # Safety
    /// It stays valid for `access`, at any time and from any thread, until the result is dropped.
    pub unsafe fn map(start: *mut u8, len: usize, access: Access) -> Result<Self> {
        if start.addr().checked_add(len).is_none() || (start.is_null() && len > 0) {
            return Err(Error::new(
                Status::INVALID_PARAM,
                format!("cannot map {len} bytes at {start:p}: no such memory can exist"),
            ));
        }
        let key = u64::from_ne_bytes(rucx_ucs::random()?);
        let region = Region { key, start: start.expose_provenance() as u64, len: len as u64, access };
        TABLE.get().lock().insert(key, Entry { region, users: Vec::new() });
        Ok(Self { region, allocation: None })
    }

    /// Allocates zeroed memory, which peers on this host can access without our help.
    ///
    /// # Safety
    /// Whatever is mapped at `fixed` may be replaced.
    pub unsafe fn allocate(context: &Context, len: usize, fixed: Option<NonNull<u8>>, access: Access) -> Result<Self> {
        // SAFETY: the caller's promise, and the allocation is dropped after the region has gone.
        unsafe {
            let allocation = Allocation::new(len, fixed, &context.resources);
            let allocation =
                allocation.map_err(|cause| Error::os(format_args!("allocate {len} bytes for peers"), cause))?;
            let mut memory = Self::map(allocation.start().as_ptr(), len, access)?;
            memory.allocation = Some(allocation);
            Ok(memory)
        }
    }

    /// The memory.
    pub fn bytes(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(
            std::ptr::with_exposed_provenance_mut(self.region.start as usize),
            self.region.len as usize,
        )
    }

    /// What a peer needs in order to access it.
    pub fn pack(&self) -> [u8; RemoteKey::PACKED_LEN] {
        let Region { key, start, len, access } = self.region;
        let locator = self.allocation.as_ref().map_or_else(Locator::new_zeroed, Allocation::locator);
        let body = Body { key: key.into(), start: start.into(), len: len.into(), access: access.bits(), locator };
        zerocopy::transmute!(Packed {
            magic: RemoteKey::MAGIC,
            checksum: crc32fast::hash(body.as_bytes()).into(),
            body
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let entry = TABLE.get().lock().remove(&self.region.key);
        for user in entry.iter().flat_map(|entry| &entry.users).filter_map(Weak::upgrade) {
            user.withdraw_region(self.region.key);
        }
    }
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Body {
    key: U64,
    start: U64,
    len: U64,
    access: u8,
    locator: Locator,
}

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Packed {
    magic: [u8; 4],
    checksum: U32,
    body: Body,
}

/// The right to access a peer's region, through any endpoint to that process.
pub struct RemoteKey {
    pub(crate) region: Region,
    pub(crate) window: Option<Window>,
}

impl RemoteKey {
    /// How a packed key starts.
    pub const MAGIC: [u8; 4] = *b"rkey";
    /// The length of a packed key.
    pub const PACKED_LEN: usize = size_of::<Packed>();

    /// Reads what the peer of `endpoint` has [packed](Memory::pack).
    pub fn unpack(endpoint: &Endpoint, packed: &[u8]) -> Result<Self> {
        let intact = |it: &&Packed| it.magic == Self::MAGIC && it.checksum == crc32fast::hash(it.body.as_bytes());
        let Some(Packed { body, .. }) = Packed::ref_from_bytes(packed).ok().filter(intact) else {
            let message = "the memory key is damaged, or was not packed by rucx: pass on all of its bytes, unchanged";
            return Err(Error::new(Status::INVALID_PARAM, message));
        };
        let access = Access::from_bits_truncate(body.access);
        let region = Region { key: body.key.get(), start: body.start.get(), len: body.len.get(), access };
        let window = endpoint.worker().engine().node.open_window(endpoint.link(), &body.locator, region.len as usize);
        // An allocation starts a page. Otherwise an address that is aligned there would not be here.
        Ok(Self { region, window: window.filter(|_| region.start.is_multiple_of(8)) })
    }

    /// Our own address for the peer's `address`, if the region is mapped here. Valid while `self` lives.
    pub fn local_address(&self, address: u64) -> Result<NonNull<u8>, Status> {
        let start = self.window.as_ref().ok_or(Status::UNREACHABLE)?.start().ok_or(Status::INVALID_ADDR)?;
        // SAFETY: the window holds the whole region.
        self.region
            .admit(address, 0, Access::empty())
            .map(|offset| unsafe { start.add(offset) })
            .ok_or(Status::INVALID_ADDR)
    }

    /// The region's address at its owner, its length, and what the key allows.
    pub fn extent(&self) -> (u64, u64, Access) {
        (self.region.start, self.region.len, self.region.access)
    }

    /// Equal for keys to the same region only.
    pub fn id(&self) -> u64 {
        self.region.key
    }

    /// Refuses an access that the owner would. Else gives our own address for it, if the region is mapped here.
    #[inline(always)]
    pub(super) fn check(&self, address: u64, len: usize, access: Access) -> Result<Option<NonNull<u8>>, Status> {
        let Some(offset) = self.region.admit(address, len, access) else {
            return Err(self.refuse(address, len, access));
        };
        // SAFETY: the window holds the whole region. Once that is freed, the owner is asked, and refuses.
        Ok(self.window.as_ref().and_then(Window::start).map(|start| unsafe { start.add(offset) }))
    }

    #[cold]
    fn refuse(&self, address: u64, len: usize, access: Access) -> Status {
        let Region { start, len: region_len, access: allowed, .. } = self.region;
        log::error!(
            "refused {access:?} of {len} bytes at {address:#x}: the key gives {allowed:?} of {region_len} bytes at \
             {start:#x}; check the remote address, and that the key is the right one"
        );
        Status::INVALID_ADDR
    }
}
