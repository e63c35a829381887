//! Memory that other processes can map. It has no name, so the kernel frees it when its last user has gone.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::{self, NonNull};

use rustix::fs::{MemfdFlags, SealFlags};
use rustix::mm::{Advice, MapFlags, ProtFlags};

/// Zeroed memory, whose pages cost nothing until they are touched.
pub struct Mapping {
    base: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping is only an address range; whoever reads or writes it says why that is sound.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

    /// New memory, and the descriptor that lets a peer map it.
    pub fn create(name: &str, len: usize) -> io::Result<(Self, OwnedFd)> {
        let fd = Self::sealed_file(name, len)?;
        Ok((Self::import(&fd, len)?, fd))
    }

    /// The limit on the size of files applies to this memory too, and going past it raises a signal.
    pub fn max_len() -> usize {
        rustix::process::getrlimit(rustix::process::Resource::Fsize).current.map_or(usize::MAX, |limit| limit as usize)
    }

    pub fn sealed_file(name: &str, len: usize) -> io::Result<OwnedFd> {
        if len > Self::max_len() {
            return Err(rustix::io::Errno::FBIG.into());
        }
        let fd = rustix::fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
        rustix::fs::ftruncate(&fd, len as u64)?;
        rustix::fs::fcntl_add_seals(&fd, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        Ok(fd)
    }

    /// A peer's memory. The seal proves that the peer cannot make our accesses fault by cutting it short.
    pub fn import(fd: impl AsFd, len: usize) -> io::Result<Self> {
        let sealed = rustix::fs::fcntl_get_seals(&fd)?.contains(SealFlags::SHRINK);
        if !sealed || (rustix::fs::fstat(&fd)?.st_size as u64) < len as u64 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the peer's memory is not sealed at its size"));
        }
        // SAFETY: the kernel picks an unused range.
        unsafe { Self::map(fd, len, None) }
    }

    /// New memory that no peer can map.
    pub fn anonymous(len: usize) -> io::Result<Self> {
        // SAFETY: the kernel picks an unused range.
        let base = unsafe { rustix::mm::mmap_anonymous(ptr::null_mut(), len, Self::ACCESS, MapFlags::SHARED) }?;
        Ok(Self { base: NonNull::new(base.cast()).expect("mmap does not return null"), len })
    }

    /// # Safety
    /// Whatever is mapped at `fixed` may be replaced.
    pub unsafe fn map(fd: impl AsFd, len: usize, fixed: Option<NonNull<u8>>) -> io::Result<Self> {
        let (at, flags) =
            fixed.map_or((ptr::null_mut(), MapFlags::empty()), |at| (at.as_ptr().cast(), MapFlags::FIXED));
        // SAFETY: the caller's promise.
        let base = unsafe { rustix::mm::mmap(at, len, Self::ACCESS, MapFlags::SHARED | flags, fd, 0) }?;
        Ok(Self { base: NonNull::new(base.cast()).expect("mmap does not return null"), len })
    }

    /// The address of `len` bytes at `offset`, valid while `self` lives.
    #[inline(always)]
    pub fn range(&self, offset: usize, len: usize) -> NonNull<u8> {
        assert!(offset <= self.len && len <= self.len - offset);
        // SAFETY: the offset is within the mapping.
        unsafe { self.base.add(offset) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and addresses in it are promised only while `self` lives.
        let _ = unsafe { rustix::mm::munmap(self.base.as_ptr().cast(), self.len) };
    }
}

/// Gives the whole pages within a range back to the kernel. They read as zero afterwards, in every process.
///
/// # Safety
/// The range lies in a [`Mapping`], and nobody needs its contents.
pub unsafe fn release_pages(start: NonNull<u8>, len: usize) {
    let page = rustix::param::page_size();
    let skip = start.align_offset(page).min(len);
    let whole = (len - skip) / page * page;
    // SAFETY: the caller's promise. A refusal only keeps the memory in use.
    let _ = unsafe { rustix::mm::madvise(start.add(skip).as_ptr().cast(), whole, Advice::LinuxRemove) };
}
