//! Memory that a program has allocated for its peers, which those on the same host map and access like their own.
//!
//! The file holds the data and then one page whose first word says that the owner has freed it. A peer reaches the
//! file through `/proc`, so the owner need not answer, and checks its inode, so a stale or foreign pid finds nothing.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rucx_ucs::fork::Process;
use rustix::fs::{Mode, OFlags};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::mapping::Mapping;
use crate::address::Place;

/// Where a peer finds an [`Allocation`]. All zero for memory that is none.
#[derive(Debug, Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Locator {
    place: Place,
    pid: U32,
    fd: U32,
    inode: U64,
}

/// The length of the data's pages, and of the whole file.
fn lengths(len: usize) -> io::Result<(usize, usize)> {
    let page = rustix::param::page_size();
    let data = len.max(1).checked_next_multiple_of(page).filter(|&data| data < isize::MAX as usize - page);
    data.map(|data| (data, data + page)).ok_or(rustix::io::Errno::NOMEM.into())
}

/// The owner's side.
pub struct Allocation {
    data: Mapping,
    data_len: usize,
    /// Without it, peers reach the memory as they do any other.
    fd: Option<OwnedFd>,
    locator: Locator,
    process: Process,
}

impl Allocation {
    /// Zeroed memory, at `fixed` if that is given.
    ///
    /// # Safety
    /// Whatever is mapped at `fixed` may be replaced.
    pub unsafe fn new(len: usize, fixed: Option<NonNull<u8>>, resources: &crate::Resources) -> io::Result<Self> {
        let (data_len, file_len) = lengths(len)?;
        let fd = Mapping::sealed_file("rucx-memory", file_len)?;
        let (pid, inode) = (std::process::id().into(), rustix::fs::fstat(&fd)?.st_ino.into());
        let locator = Locator { place: resources.place, pid, fd: (fd.as_raw_fd() as u32).into(), inode };
        // SAFETY: the caller's promise.
        let data = unsafe { Mapping::map(&fd, data_len, fixed) }?;
        // Connections need descriptors more than this does.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
        let fd = Some(fd).filter(|fd| (fd.as_raw_fd() as u64) < limit / 2);
        let locator = if fd.is_some() { locator } else { Locator::new_zeroed() };
        Ok(Self { data, data_len, fd, locator, process: Process::current() })
    }

    /// The start of the memory.
    pub fn start(&self) -> NonNull<u8> {
        self.data.range(0, 0)
    }

    /// For peers.
    pub fn locator(&self) -> Locator {
        self.locator
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(fd) = self.fd.as_ref().filter(|_| self.process.is_current()) {
            // If this fails, peers only go on writing to pages that nobody reads.
            let _ = rustix::io::pwrite(fd, &[1], self.data_len as u64);
        }
    }
}

/// A peer's side.
pub struct Window {
    file: Mapping,
    freed: NonNull<AtomicU64>,
}

// SAFETY: the pointer leads to an atomic in the mapping.
unsafe impl Send for Window {}
// SAFETY: as above.
unsafe impl Sync for Window {}

impl Window {
    /// Maps the `len` bytes that `locator` names, if they can be reached from here.
    pub fn open(locator: &Locator, len: usize, resources: &crate::Resources) -> Option<Self> {
        let path = format!("/proc/{}/fd/{}", locator.pid, locator.fd);
        // Looking first keeps us from opening a device or a pipe of some other process.
        let is_it = |file: rustix::fs::Stat| file.st_ino == locator.inode.get() && file.st_nlink == 0;
        if locator.inode == 0 || !locator.place.same_kernel(&resources.place) || !is_it(rustix::fs::stat(&path).ok()?) {
            return None;
        }
        let fd = rustix::fs::open(&path, OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK, Mode::empty()).ok()?;
        let (data_len, file_len) = lengths(len).ok().filter(|_| rustix::fs::fstat(&fd).is_ok_and(is_it))?;
        let file = Mapping::import(fd, file_len).ok()?;
        Some(Self { freed: file.range(data_len, size_of::<AtomicU64>()).cast(), file })
    }

    /// The start of the memory, valid while `self` lives, unless its owner has freed it.
    #[inline(always)]
    pub fn start(&self) -> Option<NonNull<u8>> {
        // SAFETY: the word starts a page of the mapping.
        (unsafe { self.freed.as_ref() }.load(Relaxed) == 0).then(|| self.file.range(0, 0))
    }
}
