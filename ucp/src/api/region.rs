//! Memory that peers may access. They may write at any time, so it is only ever touched through atomics.

use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, fence};

use crate::raw::Memory;
use crate::{Access, Context, Error, Result, Status};

/// Memory that peers with its [key](Region::key) may put to, get from and apply atomics to, while a worker of this
/// process lives. That worker need not make progress. Any thread may use the region.
///
/// Dropping it waits for the accesses that have begun. Later ones fail.
///
/// Accesses that race on the same bytes are outside Rust's memory model if their widths differ, or if one is a peer's
/// put or get. Where a race is meant, use atomics of one width on all sides.
///
/// ```
/// # use rucx_ucp::{Access, Context, Region, Settings, Worker};
/// # let mut settings = Settings::default();
/// # settings.set("TLS", "sm,self")?;
/// # let context = Context::new(settings)?;
/// # let (worker, owner) = (Worker::new(&context)?, Worker::new(&context)?);
/// let region = Region::allocate(&context, 4096, Access::all())?;
///
/// let key = worker.connect(&owner.address())?.unpack_key(&region.key())?;
/// key.put(100, b"hello")?;
/// key.endpoint().flush()?;
///
/// let mut text = [0; 5];
/// region.read(100, &mut text)?;
/// assert_eq!(&text, b"hello");
/// # Ok::<(), rucx_ucp::Error>(())
/// ```
///
/// It never yields a slice, and the vector that it was made from is out of reach:
///
/// ```compile_fail,E0382
/// fn reuse(mut bytes: Vec<u8>) {
///     let region = rucx_ucp::Region::from_vec(bytes, rucx_ucp::Access::all());
///     bytes.clear();
/// }
/// ```
pub struct Region {
    /// Declared first, so that peers are shut out before the bytes are freed.
    memory: Memory,
    /// `None` for memory that was allocated for peers.
    bytes: Option<Vec<u8>>,
}

impl Region {
    /// Allocates zeroed memory. Peers on this host map it, which is much faster than asking its owner.
    pub fn allocate(context: &Context, len: usize, access: Access) -> Result<Self> {
        // SAFETY: no address is asked for, so no mapping is replaced.
        Ok(Self { memory: unsafe { Memory::allocate(context, len, None, access) }?, bytes: None })
    }

    /// Opens the bytes of a vector to peers, without copying them.
    pub fn from_vec(mut bytes: Vec<u8>, access: Access) -> Result<Self> {
        // SAFETY: the bytes stay in place, and the vector is left alone until `memory` has been dropped.
        Ok(Self { memory: unsafe { Memory::map(bytes.as_mut_ptr(), bytes.len(), access) }?, bytes: Some(bytes) })
    }

    /// Shuts peers out, and gives the contents. That takes a copy unless the region was made from a vector.
    pub fn into_vec(self) -> Vec<u8> {
        if self.bytes.is_none() {
            let mut copy = vec![0; self.size()];
            self.read(0, &mut copy).expect("the length is the region's");
            return copy;
        }
        drop(self.memory);
        self.bytes.unwrap_or_default()
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.memory.bytes().len()
    }

    /// What a peer passes to [`Endpoint::unpack_key`](crate::Endpoint::unpack_key). Whoever has it may use the region.
    pub fn key(&self) -> Vec<u8> {
        self.memory.pack().to_vec()
    }

    /// Copies out. Bytes that are being written meanwhile may be old or new.
    #[inline]
    pub fn read(&self, offset: usize, to: &mut [u8]) -> Result<()> {
        let (head, words, tail) = self.cells(offset, to.len())?;
        let (to_head, rest) = to.split_at_mut(head.len());
        let (to_words, to_tail) = rest.as_chunks_mut();
        to_words.iter_mut().zip(words).for_each(|(to, word)| *to = word.load(Relaxed).to_ne_bytes());
        for (to, bytes) in [(to_head, head), (to_tail, tail)] {
            to.iter_mut().zip(bytes).for_each(|(to, byte)| *to = byte.load(Relaxed));
        }
        fence(Acquire);
        Ok(())
    }

    /// Copies in, whatever peers are allowed to do.
    #[inline]
    pub fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        let (head, words, tail) = self.cells(offset, from.len())?;
        let (from_head, rest) = from.split_at(head.len());
        let (from_words, from_tail) = rest.as_chunks();
        fence(Release);
        from_words.iter().zip(words).for_each(|(from, word)| word.store(u64::from_ne_bytes(*from), Relaxed));
        for (from, bytes) in [(from_head, head), (from_tail, tail)] {
            from.iter().zip(bytes).for_each(|(from, byte)| byte.store(*from, Relaxed));
        }
        Ok(())
    }

    /// The word at `offset`. What is done to it is atomic against the peers' 64-bit atomics.
    pub fn atomic_u64(&self, offset: usize) -> Result<&AtomicU64> {
        // SAFETY: the word is aligned, lies in the region, and is never lent as plain memory.
        Ok(unsafe { AtomicU64::from_ptr(self.word(offset)?) })
    }

    /// Like [`Region::atomic_u64`], for 32 bits.
    pub fn atomic_u32(&self, offset: usize) -> Result<&AtomicU32> {
        // SAFETY: as above.
        Ok(unsafe { AtomicU32::from_ptr(self.word(offset)?) })
    }

    fn word<W>(&self, offset: usize) -> Result<*mut W> {
        let place = self.place(offset, size_of::<W>())?;
        check_alignment(place.addr() as u64, offset, size_of::<W>()).map(|()| place.cast())
    }

    #[inline(always)]
    fn place(&self, offset: usize, len: usize) -> Result<*mut u8> {
        check_bounds(offset, len, self.size()).map(|()| self.memory.bytes().cast::<u8>().wrapping_add(offset))
    }

    /// A range, as whole words and the bytes around them.
    #[inline(always)]
    fn cells(&self, offset: usize, len: usize) -> Result<(&[AtomicU8], &[AtomicU64], &[AtomicU8])> {
        let place = self.place(offset, len)?.cast::<AtomicU8>();
        // SAFETY: the range lies in the region, which is never lent as plain memory, and any bytes make a word.
        Ok(unsafe { std::slice::from_raw_parts(place, len).align_to() })
    }
}

#[inline(always)]
pub(super) fn check_bounds(offset: usize, len: usize, size: usize) -> Result<()> {
    #[cold]
    fn outside(offset: usize, len: usize, size: usize) -> Error {
        let message = format!("{len} bytes at offset {offset} do not fit a region of {size} bytes; check the offset");
        Error::new(Status::INVALID_ADDR, message)
    }
    if offset <= size && len <= size - offset { Ok(()) } else { Err(outside(offset, len, size)) }
}

#[inline(always)]
pub(super) fn check_alignment(address: u64, offset: usize, width: usize) -> Result<()> {
    #[cold]
    fn misaligned(offset: usize, width: usize) -> Error {
        let message = format!("the word at offset {offset} is not aligned; place it at a multiple of {width} bytes");
        Error::new(Status::INVALID_PARAM, message)
    }
    if address.is_multiple_of(width as u64) { Ok(()) } else { Err(misaligned(offset, width)) }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Region({} bytes)", self.size())
    }
}
