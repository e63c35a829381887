//! The layout of the memory that two workers share: a header, then one ring for each direction.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;

use super::claims::Slot;
use super::direct::SHARES;
use super::mailbox::Half;
use super::mapping::Mapping;
use super::ring::{self, Writer};

/// Keeps a value off its neighbours' cache lines, also where lines are long or fetched in pairs.
#[repr(C, align(128))]
pub struct Apart<T>(pub T);

/// What one side tells the other, and changes rarely.
#[repr(C)]
pub struct Notices {
    /// The bits to set in this side's doorbell after each send. Zero while it polls the lane anyway.
    pub bell: AtomicU64,
    /// Goes up when this side takes back buffers that it has offered.
    pub epoch: AtomicU64,
    /// Set while this side sleeps with frames that its ring had no room for.
    pub wants_room: AtomicU64,
    /// Set when this side destroys its worker, or exits with success.
    pub farewell: AtomicU64,
}

#[repr(C)]
pub struct Side {
    pub notices: Apart<Notices>,
    /// In the ring that this side reads.
    pub read_up_to: Apart<AtomicU64>,
    /// For the transfers that this side receives.
    pub slots: [Apart<Slot>; SHARES],
}

#[repr(C)]
pub struct Header {
    pub mail: Apart<[Half; 2]>,
    pub sides: [Side; 2],
}

pub const HEADER_SIZE: usize = 4096;
const _: () = assert!(size_of::<Header>() <= HEADER_SIZE && size_of::<[Half; 2]>() == 64);

/// See the [module](self).
pub struct Segment {
    mapping: Mapping,
    ring_size: usize,
}

impl Segment {
    const MAX_RING_SIZE: usize = 16 << 20;

    /// The nearest ring size that a segment can have.
    fn valid(ring_size: usize) -> usize {
        ring_size.clamp(Writer::MIN_CAPACITY, Self::MAX_RING_SIZE).next_multiple_of(Writer::MIN_CAPACITY)
    }

    fn len(ring_size: usize) -> usize {
        HEADER_SIZE + 2 * Self::valid(ring_size)
    }

    pub fn create(ring_size: usize) -> io::Result<(Self, OwnedFd)> {
        let most = Mapping::max_len().saturating_sub(HEADER_SIZE) / 2;
        let ring_size = ring_size.min(most - most % Writer::MIN_CAPACITY);
        let (mapping, fd) = Mapping::create("rucx-rings", Self::len(ring_size))?;
        Ok((Self { mapping, ring_size: Self::valid(ring_size) }, fd))
    }

    pub fn import(fd: OwnedFd, ring_size: usize) -> io::Result<Self> {
        Ok(Self { mapping: Mapping::import(fd, Self::len(ring_size))?, ring_size: Self::valid(ring_size) })
    }

    pub fn anonymous(ring_size: usize) -> io::Result<Self> {
        Ok(Self { mapping: Mapping::anonymous(Self::len(ring_size))?, ring_size: Self::valid(ring_size) })
    }

    pub fn ring_size(&self) -> usize {
        self.ring_size
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping starts a page, any bytes make a valid header, and all of it may change under a
        // shared reference.
        unsafe { self.mapping.range(0, HEADER_SIZE).cast().as_ref() }
    }

    /// The ring that side `reader` reads.
    ///
    /// # Safety
    /// The result makes at most one reader and one writer, and the segment outlives them.
    pub unsafe fn ring(&self, reader: usize) -> ring::Memory {
        let base = self.mapping.range(HEADER_SIZE + reader * self.ring_size, self.ring_size);
        // SAFETY: the memory is fresh and aligned, and the caller promises the rest.
        unsafe { ring::Memory::new(base, self.ring_size, &self.header().sides[reader].read_up_to.0) }
    }
}
