//! One direction of a shared-memory channel: one writer, one reader, records of any length.
//!
//! - A record is a header, a word and a payload. The writer fills it, clears the header after it, and then publishes
//!   its header with `Release`. So the reader polls the very line that brings the data, and never takes old payload
//!   for a header.
//! - The reader publishes how far it has come. The writer looks only when it runs out of known room.
//! - The writer alone decides where a lap ends, by a marker. So it can use more or less of the memory at will.
//! - The peer may die at any instruction, or write anything. A header is read once, then checked.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rucx_ucs::arch::{self, CACHE_LINE};

use super::mapping::release_pages;
use crate::Frame;

/// Records start at multiples of this.
const ALIGN: usize = 32;
const PREFIX: usize = 16;
/// From this length a payload starts a line of its own, which makes both copies faster.
const WORTH_ALIGNING: usize = 512;
/// Up to this length, the writer takes over the lines of its next records while the reader is busy with this one.
/// Longer copies write whole lines without fetching them, which is faster.
const WORTH_PREFETCHING: usize = 512;
/// In a burst, a line takes longer to come from a far core than one record takes to write.
const RECORDS_PREFETCHED: usize = 3;
/// A reader that copies this much runs on into the lines after it, and would take them from under the writer.
const NEEDS_GAP: usize = 2048;
const GAP: usize = 8 * CACHE_LINE;

/// Zero while there is no record. Else, from the lowest byte up: the type, the frame's kind, the distance to the
/// payload, a spare byte, and four bytes of length.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header(u64);

impl Header {
    pub const NONE: Self = Self(0);
    pub const LAP_END: Self = Self(4);
    const RECORD: u8 = 2;

    #[inline(always)]
    fn record(mark: bool, kind: u8, skip: usize, len: usize) -> Self {
        Self(u64::from(Self::RECORD | u8::from(mark)) | u64::from(kind) << 8 | (skip as u64) << 16 | (len as u64) << 32)
    }

    /// Whether this is a record that its writer gave `mark`.
    #[inline(always)]
    pub fn is_record(self, mark: bool) -> bool {
        self.0 as u8 == Self::RECORD | u8::from(mark)
    }
}

/// The memory of a ring.
#[derive(Clone, Copy)]
pub struct Memory {
    base: NonNull<u8>,
    size: usize,
    read_up_to: NonNull<AtomicU64>,
}

impl Memory {
    /// # Safety
    /// `size` bytes at `base`, and `read_up_to`, start as zero, are aligned to a line, and outlive all that is made
    /// from the result. They serve one writer and one reader.
    pub unsafe fn new(base: NonNull<u8>, size: usize, read_up_to: &AtomicU64) -> Self {
        assert!(size >= Writer::MIN_CAPACITY && size.is_multiple_of(ALIGN) && u32::try_from(size).is_ok());
        Self { base, size, read_up_to: read_up_to.into() }
    }

    /// # Safety
    /// `offset` is aligned and below the size.
    #[inline(always)]
    unsafe fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the caller's promise, and that given to `new`.
        unsafe { self.base.add(offset).cast().as_ref() }
    }

    #[inline(always)]
    fn read_up_to(&self) -> &AtomicU64 {
        // SAFETY: the promise given to `new`.
        unsafe { self.read_up_to.as_ref() }
    }
}

/// The writing end.
pub struct Writer {
    memory: Memory,
    /// Where the next record starts. Aligned, and below the size.
    at: usize,
    /// The highest place where the record after it is known to be free to start. Below the size.
    limit: usize,
    capacity: usize,
}

/// What [`Writer::refresh`] found.
#[derive(Debug, PartialEq, Eq)]
pub enum Room {
    Enough,
    /// The lap is over, and the reader keeps up.
    LapIsOver,
    /// The lap is over, and the reader is far behind.
    Crowded,
    /// The writer has caught up with the reader's lap.
    Full,
}

impl Writer {
    pub const MIN_CAPACITY: usize = 4096;

    pub fn new(memory: Memory) -> Self {
        Self { memory, at: 0, limit: Self::MIN_CAPACITY - ALIGN, capacity: Self::MIN_CAPACITY }
    }

    /// Where the payload and the next record start, for a payload of `len` bytes in a record at `at`.
    #[inline(always)]
    fn place(at: usize, len: usize) -> (usize, usize) {
        let payload =
            if len < WORTH_ALIGNING { at + PREFIX } else { (at + PREFIX + CACHE_LINE - 1) & !(CACHE_LINE - 1) };
        (payload, end_of(payload, len))
    }

    /// Whether a payload of `len` bytes is known to fit.
    #[inline(always)]
    pub fn fits(&self, len: usize) -> bool {
        Self::place(self.at, len).1 <= self.limit
    }

    /// Writes a record with up to `room` bytes from `fill`, if it is known to fit.
    #[inline(always)]
    pub fn write(
        &mut self,
        mark: bool,
        kind: u8,
        word: u64,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> usize,
    ) -> bool {
        let (memory, at) = (self.memory, self.at);
        let (payload, end) = Self::place(at, room);
        if end > self.limit {
            return false;
        }
        // SAFETY: everything from `at` to the header at `end` is below the size, and the reader has left it.
        unsafe {
            let len = fill(std::slice::from_raw_parts_mut(memory.base.add(payload).as_ptr(), room)).min(room);
            self.at = end_of(payload, len);
            memory.word(self.at).store(0, Relaxed);
            memory.word(at + 8).store(word, Relaxed);
            memory.word(at).store(Header::record(mark, kind, payload - at, len).0, Release);
        }
        if (CACHE_LINE..=WORTH_PREFETCHING).contains(&room) {
            self.prefetch(room);
        }
        true
    }

    /// Takes the lines that a few like records would need away from the reader's cache, off the critical path.
    /// The line of the next header is left alone, since the reader polls it.
    #[inline]
    fn prefetch(&self, len: usize) {
        let end = (self.at + RECORDS_PREFETCHED * len + 2 * CACHE_LINE).min(self.limit);
        for offset in (self.at + CACHE_LINE..end).step_by(CACHE_LINE) {
            arch::prefetch_for_write(self.memory.base.as_ptr().wrapping_add(offset));
        }
    }

    /// The reader's place. A wild value can at worst make us overwrite what that reader has not read.
    pub fn reader(&self) -> usize {
        (self.memory.read_up_to().load(Acquire) as usize).min(self.memory.size - ALIGN) & !(ALIGN - 1)
    }

    /// Looks how far the reader has come, for the sake of a payload of `len` bytes.
    pub fn refresh(&mut self, len: usize) -> Room {
        let reader = self.reader();
        let lap_ahead = reader > self.at;
        self.limit = if lap_ahead { reader.min(self.capacity) } else { self.capacity } - ALIGN;
        if self.fits(len) {
            Room::Enough
        } else if lap_ahead {
            Room::Full
        } else if self.at - reader > self.capacity / 2 {
            Room::Crowded
        } else {
            Room::LapIsOver
        }
    }

    /// Starts a new lap if that makes room for a payload of `len` bytes.
    pub fn start_lap(&mut self, len: usize) -> bool {
        let reader = self.reader();
        let possible = reader <= self.at && Self::place(0, len).1 < reader.min(self.capacity);
        if possible {
            // SAFETY: both places are aligned and below the size, and the reader has left the first.
            unsafe {
                self.memory.word(0).store(0, Relaxed);
                self.memory.word(self.at).store(Header::LAP_END.0, Release);
            }
            (self.at, self.limit) = (0, reader.min(self.capacity) - ALIGN);
        }
        possible
    }

    /// The longest payload that an empty ring has room for, wherever its ends are.
    pub fn max_payload(&self) -> usize {
        let most = self.capacity / 2 - 2 * CACHE_LINE;
        if most < NEEDS_GAP { most } else { most - GAP }
    }

    /// How much of the memory a lap may use.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The capacity that [`Writer::widen`] would give.
    pub fn wider(&self) -> usize {
        (2 * self.capacity).min(self.memory.size)
    }

    pub fn widen(&mut self) {
        self.capacity = self.wider();
    }

    /// Goes back to the least capacity and frees the rest, if the ring is empty.
    pub fn narrow(&mut self) {
        if self.reader() == self.at {
            // SAFETY: the range is within the ring. No record is unread, and the next header is zero either way.
            unsafe { release_pages(self.memory.base.add(Self::MIN_CAPACITY), self.memory.size - Self::MIN_CAPACITY) };
            (self.capacity, self.limit) = (Self::MIN_CAPACITY, 0);
        }
    }

    /// How many bytes the reader has not released. Across the end of a lap it counts the unused rest too.
    pub fn unread(&self) -> usize {
        let reader = self.reader();
        if reader <= self.at { self.at - reader } else { self.capacity.saturating_sub(reader) + self.at.max(1) }
    }

    /// Changes with every record.
    pub fn position(&self) -> usize {
        self.at
    }
}

#[inline(always)]
fn end_of(payload: usize, len: usize) -> usize {
    (payload + len + if len >= NEEDS_GAP { GAP } else { 0 } + ALIGN - 1) & !(ALIGN - 1)
}

/// The reading end.
pub struct Reader {
    memory: Memory,
    /// Where the next record starts. Aligned, and below the size.
    at: usize,
}

impl Reader {
    pub fn new(memory: Memory) -> Self {
        Self { memory, at: 0 }
    }

    /// The next header.
    #[inline(always)]
    pub fn peek(&self) -> Header {
        // SAFETY: the invariant of `at`.
        Header(unsafe { self.memory.word(self.at) }.load(Acquire))
    }

    /// Follows [`Header::LAP_END`], which cannot stand at the start.
    pub fn start_lap(&mut self) -> bool {
        std::mem::take(&mut self.at) != 0
    }

    /// Steps over the record whose header [`Reader::peek`] gave, or returns `None` if it leaves the ring.
    #[inline(always)]
    pub fn take(&mut self, header: Header) -> Option<Frame<'_>> {
        let (at, len) = (self.at, (header.0 >> 32) as usize);
        let payload = at + usize::from((header.0 >> 16) as u8);
        let end = end_of(payload, len);
        if end >= self.memory.size || payload < at + PREFIX {
            return None;
        }
        self.at = end;
        // SAFETY: the word and the payload lie below the size. The `Acquire` load of the header made them visible,
        // and the writer leaves them alone until `release`, which the borrow of `self` holds off.
        unsafe {
            let payload = std::slice::from_raw_parts(self.memory.base.add(payload).as_ptr(), len);
            Some(Frame { kind: (header.0 >> 8) as u8, word: self.memory.word(at + 8).load(Relaxed), payload })
        }
    }

    /// More records than this cannot be in the ring at once.
    pub fn max_records(&self) -> usize {
        self.memory.size / ALIGN
    }

    /// Lets the writer reuse all that has been taken.
    #[inline(always)]
    pub fn release(&mut self) {
        self.memory.read_up_to().store(self.at as u64, Release);
    }
}
