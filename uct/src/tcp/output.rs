//! Frames on their way into a socket. A burst leaves in one system call, and large payloads are never copied.

use std::collections::VecDeque;
use std::io::IoSlice;

use smallvec::SmallVec;
use zerocopy::IntoBytes;

use super::{HEADER_LEN, Header};
use crate::{Frame, Gauges};

/// By this size the cost of the system call has vanished in that of its copy.
const FULL_BATCH: u64 = 128 << 10;
/// No more frames are taken while this much is held, or this much has been copied.
const MAX_HELD: u64 = 1 << 20;
const MAX_COPIED: usize = 512 << 10;
const MAX_PIECES_IN_WRITE: usize = 256;

#[derive(Clone, Copy)]
enum Piece {
    /// The next so many bytes of the buffer.
    Copied(usize),
    Borrowed(*const u8, usize),
}

/// See the [module](self).
#[derive(Default)]
pub struct Output {
    pieces: VecDeque<Piece>,
    /// Holds the copied pieces from `start` to `end`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    queued: u64,
    written: u64,
    frames: u64,
}

// SAFETY: a borrowed piece is readable from any thread, by the promise given to `push_borrowed`.
unsafe impl Send for Output {}

impl Output {
    /// All bytes ever pushed.
    pub fn queued(&self) -> u64 {
        self.queued
    }

    /// All bytes that the kernel has taken.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// The sending half of a lane's gauges.
    pub fn gauges(&self) -> Gauges {
        let backlog = (self.queued - self.written) as usize;
        Gauges { frames_sent: self.frames, backlog, capacity: MAX_HELD as usize, ..Gauges::default() }
    }

    pub fn is_holding(&self) -> bool {
        self.written < self.queued
    }

    pub fn is_full_batch(&self) -> bool {
        self.queued - self.written >= FULL_BATCH
    }

    fn is_full(&self) -> bool {
        self.queued - self.written >= MAX_HELD || self.end - self.start >= MAX_COPIED
    }

    /// The next `len` bytes of the buffer.
    fn reserve(&mut self, len: usize) -> &mut [u8] {
        if self.end + len > self.buffer.len() {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.buffer.resize(self.buffer.len().max((self.end + len).next_multiple_of(1024)), 0);
        }
        &mut self.buffer[self.end..][..len]
    }

    fn commit(&mut self, len: usize) {
        self.frames += 1;
        self.end += len;
        self.queued += len as u64;
        match self.pieces.back_mut() {
            Some(Piece::Copied(run)) => *run += len,
            _ => self.pieces.push_back(Piece::Copied(len)),
        }
    }

    pub fn push_with(&mut self, kind: u8, word: u64, room: usize, fill: impl FnOnce(&mut [u8]) -> usize) -> bool {
        if self.is_full() {
            return false;
        }
        let (header, payload) = self.reserve(HEADER_LEN + room).split_at_mut(HEADER_LEN);
        let len = fill(payload).min(room);
        header.copy_from_slice(Header::new(kind, word, len).as_bytes());
        self.commit(HEADER_LEN + len);
        true
    }

    /// # Safety
    /// The payload stays readable until it has been written, `let_go` is called, or `self` is dropped.
    pub unsafe fn push_borrowed(&mut self, Frame { kind, word, payload }: Frame<'_>) -> bool {
        if self.is_full() {
            return false;
        }
        self.reserve(HEADER_LEN).copy_from_slice(Header::new(kind, word, payload.len()).as_bytes());
        self.commit(HEADER_LEN);
        self.pieces.extend((!payload.is_empty()).then_some(Piece::Borrowed(payload.as_ptr(), payload.len())));
        self.queued += payload.len() as u64;
        true
    }

    fn slices(&self) -> impl Iterator<Item = &[u8]> {
        let mut copied = &self.buffer[self.start..self.end];
        self.pieces.iter().map(move |piece| match *piece {
            Piece::Copied(len) => copied.split_off(..len).expect("the buffer holds every copied piece"),
            // SAFETY: the promise given to `push_borrowed`.
            Piece::Borrowed(start, len) => unsafe { std::slice::from_raw_parts(start, len) },
        })
    }

    pub fn let_go(&mut self) {
        self.buffer = self.slices().collect::<Vec<_>>().concat();
        (self.start, self.end) = (0, self.buffer.len());
        self.pieces = (self.end > 0).then_some(Piece::Copied(self.end)).into_iter().collect();
    }

    /// Offers `write` what is held, until it takes less than it is offered.
    pub fn drain<E>(&mut self, mut write: impl FnMut(&[IoSlice<'_>]) -> Result<usize, E>) -> Result<(), E> {
        while !self.pieces.is_empty() {
            let slices: SmallVec<[_; 16]> = self.slices().take(MAX_PIECES_IN_WRITE).map(IoSlice::new).collect();
            let (offered, taken) = (slices.iter().map(|slice| slice.len()).sum(), write(&slices)?);
            drop(slices);
            self.advance(taken);
            if taken < offered {
                break;
            }
        }
        Ok(())
    }

    fn advance(&mut self, mut count: usize) {
        self.written += count as u64;
        while let Some(piece) = self.pieces.front_mut().filter(|_| count > 0) {
            let (Piece::Copied(len) | Piece::Borrowed(_, len)) = piece;
            let step = count.min(*len);
            (count, *len) = (count - step, *len - step);
            let exhausted = *len == 0;
            match piece {
                Piece::Copied(_) => self.start += step,
                Piece::Borrowed(start, _) => *start = start.wrapping_add(step),
            }
            if exhausted {
                self.pieces.pop_front();
            }
        }
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
        }
    }

    /// Frees the buffers, if nothing is held.
    pub fn trim(&mut self) {
        if self.pieces.is_empty() {
            (self.pieces, self.buffer) = Default::default();
        }
    }
}
