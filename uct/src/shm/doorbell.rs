//! One word for each worker, in which its quiet peers say that they have sent something.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::mapping::Mapping;

/// A worker's own doorbell, or a peer's.
pub struct Doorbell(Mapping);

impl Doorbell {
    const LEN: usize = size_of::<AtomicU64>();

    pub fn create() -> io::Result<(Self, OwnedFd)> {
        Mapping::create("rucx-doorbell", Self::LEN).map(|(mapping, fd)| (Self(mapping), fd))
    }

    pub fn import(fd: OwnedFd) -> io::Result<Self> {
        Mapping::import(fd, Self::LEN).map(Self)
    }

    pub fn anonymous() -> io::Result<Self> {
        Mapping::anonymous(Self::LEN).map(Self)
    }

    #[inline(always)]
    fn word(&self) -> &AtomicU64 {
        // SAFETY: the mapping starts a page, holds the word, and lives as long as the borrow.
        unsafe { self.0.range(0, 0).cast().as_ref() }
    }

    /// Whoever takes these bits also sees what was sent before.
    #[inline]
    pub fn ring(&self, bits: u64) {
        self.word().fetch_or(bits, Release);
    }

    #[inline(always)]
    pub fn is_ringing(&self) -> bool {
        self.word().load(Relaxed) != 0
    }

    pub fn take(&self) -> u64 {
        self.word().swap(0, Acquire)
    }
}
