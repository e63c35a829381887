//! One word for each worker, in which its quiet peers say that they have sent something.
//!
//! A worker that may sleep has no busy lanes, so every send rings. It sleeps only after arming the word and finding
//! no bell in it. Both sides change this one word, so either the sleeper sees the ring, or the sender sees it armed,
//! disarms it and writes its eventfd.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::mapping::Mapping;

const ARMED: u64 = 1 << Doorbell::BELLS;

/// A worker's own doorbell, or a peer's.
pub struct Doorbell {
    mapping: Mapping,
    /// Only a worker that may sleep has one.
    eventfd: Option<OwnedFd>,
}

impl Doorbell {
    /// How many bits lanes may use.
    pub const BELLS: usize = 63;
    pub const ALL: u64 = ARMED - 1;
    const LEN: usize = size_of::<AtomicU64>();

    pub fn create(eventfd: Option<OwnedFd>) -> io::Result<(Self, OwnedFd)> {
        Mapping::create("rucx-doorbell", Self::LEN).map(|(mapping, fd)| (Self { mapping, eventfd }, fd))
    }

    pub fn import(fd: OwnedFd, eventfd: Option<OwnedFd>) -> io::Result<Self> {
        Mapping::import(fd, Self::LEN).map(|mapping| Self { mapping, eventfd })
    }

    pub fn anonymous(eventfd: Option<OwnedFd>) -> io::Result<Self> {
        Mapping::anonymous(Self::LEN).map(|mapping| Self { mapping, eventfd })
    }

    pub fn eventfd(&self) -> Option<BorrowedFd<'_>> {
        self.eventfd.as_ref().map(AsFd::as_fd)
    }

    #[inline(always)]
    fn word(&self) -> &AtomicU64 {
        // SAFETY: the mapping starts a page, holds the word, and lives as long as the borrow.
        unsafe { self.mapping.range(0, 0).cast().as_ref() }
    }

    /// Whoever takes these bits also sees what was sent before.
    #[inline(never)]
    pub fn ring(&self, bits: u64) {
        if self.eventfd.is_none() {
            self.word().fetch_or(bits & Self::ALL, AcqRel);
        } else if self.word().fetch_or(bits & Self::ALL, AcqRel) & ARMED != 0
            && self.word().fetch_and(!ARMED, AcqRel) & ARMED != 0
        {
            self.wake();
        }
    }

    pub fn wake(&self) {
        // A counter that is full is readable already.
        self.eventfd.as_ref().map(|eventfd| rustix::io::write(eventfd, &1_u64.to_ne_bytes()));
    }

    #[inline(always)]
    pub fn is_ringing(&self) -> bool {
        self.word().load(Relaxed) & Self::ALL != 0
    }

    /// The word stays armed, since another thread may be asleep.
    pub fn take(&self) -> u64 {
        self.word().fetch_and(ARMED, AcqRel) & Self::ALL
    }

    /// Returns whether the owner may sleep: nothing has rung, and nothing has woken it since the last call.
    pub fn arm(&self) -> bool {
        let woken = self.eventfd.as_ref().is_some_and(|eventfd| rustix::io::read(eventfd, &mut [0; 8]).is_ok());
        !woken && self.word().fetch_or(ARMED, AcqRel) & Self::ALL == 0
    }
}
