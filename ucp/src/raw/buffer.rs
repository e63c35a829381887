//! Where a message's bytes come from and go to. The wire does not depend on which kinds meet.

use std::ptr::{self, NonNull};

use smallvec::SmallVec;

use crate::Status;

/// Produces a message piece by piece, in order. It is dropped on the owner's thread, before the send completes.
pub trait Pack {
    /// The length of the whole message.
    fn size(&self) -> usize;

    /// Writes the bytes from `offset` on to the start of `to`, and returns how many. At least one must fit.
    fn pack(&mut self, offset: usize, to: &mut [u8]) -> usize;

    /// Whether `pack` always fills `to`, and may be called on the async thread.
    fn is_plain(&self) -> bool {
        false
    }
}

/// Takes a message piece by piece, in order. It is dropped on the owner's thread, before the receive completes.
pub trait Unpack {
    /// The longest message that fits.
    fn size(&self) -> usize;

    /// Takes the bytes at `offset`. After an error it is not called again, and the receive fails with that error.
    fn unpack(&mut self, offset: usize, from: &[u8]) -> Status;

    /// Whether `unpack` may be called on the async thread.
    fn is_plain(&self) -> bool {
        false
    }
}

/// The bytes of a send.
pub enum Source {
    /// One run of memory.
    Bytes(NonNull<[u8]>),
    /// Anything else.
    Pieces(Box<dyn Pack>),
}

impl Source {
    /// The length of the message.
    pub fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Pieces(pieces) => pieces.size(),
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        !matches!(self, Self::Pieces(pieces) if !pieces.is_plain())
    }

    /// # Safety
    /// The send is in progress, and `to` is no longer than what is left after `offset`.
    pub(crate) unsafe fn read(&mut self, offset: usize, to: &mut [u8]) -> usize {
        match self {
            Self::Bytes(bytes) => {
                // SAFETY: the caller's promise.
                to.copy_from_slice(&unsafe { bytes.as_ref() }[offset..][..to.len()]);
                to.len()
            }
            Self::Pieces(pieces) => pieces.pack(offset, to).min(to.len()),
        }
    }
}

/// The room of a receive.
pub enum Sink {
    /// One run of memory.
    Bytes(NonNull<[u8]>),
    /// Anything else.
    Pieces(Box<dyn Unpack>),
}

impl Sink {
    /// The longest message that fits.
    pub fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Pieces(pieces) => pieces.size(),
        }
    }
}

/// A sink of pieces while it receives.
pub(crate) struct Scatter {
    sink: Box<dyn Unpack>,
    offset: usize,
    status: Status,
    /// Pieces that arrived on the async thread, which must not run the user's code.
    deferred: Vec<Box<[u8]>>,
}

impl Scatter {
    pub fn new(sink: Box<dyn Unpack>) -> Self {
        Self { sink, offset: 0, status: Status::OK, deferred: Vec::new() }
    }

    pub fn write(&mut self, piece: &[u8], on_async_thread: bool) {
        if on_async_thread && !self.sink.is_plain() {
            self.deferred.push(piece.into());
        } else {
            self.catch_up();
            self.unpack(piece);
        }
    }

    fn catch_up(&mut self) {
        std::mem::take(&mut self.deferred).iter().for_each(|piece| self.unpack(piece));
    }

    fn unpack(&mut self, piece: &[u8]) {
        if !piece.is_empty() && !self.status.is_error() {
            self.status = self.sink.unpack(self.offset, piece);
            self.offset += piece.len();
        }
    }

    /// The result of a receive whose transfer ended with `status`.
    pub fn finish(mut self, status: Status) -> Status {
        self.catch_up();
        if status.is_error() || !self.status.is_error() { status } else { self.status }
    }
}

/// Runs of memory that make one message.
pub struct Iov {
    /// What has not been visited yet, last run first.
    runs: SmallVec<[NonNull<[u8]>; 4]>,
    size: usize,
}

impl Iov {
    /// Returns `None` if the lengths add up to more than any message can have.
    ///
    /// # Safety
    /// Each run is readable for a send, or writable for a receive, until the operation completes.
    pub unsafe fn new(runs: impl DoubleEndedIterator<Item = NonNull<[u8]>>) -> Option<Self> {
        let runs: SmallVec<_> = runs.rev().filter(|run| !run.is_empty()).collect();
        let size = runs.iter().try_fold(0_usize, |sum, run: &NonNull<[u8]>| sum.checked_add(run.len()))?;
        isize::try_from(size).is_ok().then_some(Self { runs, size })
    }

    /// As the bytes of a send.
    pub fn into_source(self) -> Source {
        if let [only] = self.runs[..] { Source::Bytes(only) } else { Source::Pieces(Box::new(self)) }
    }

    /// As the room of a receive.
    pub fn into_sink(self) -> Sink {
        if let [only] = self.runs[..] { Sink::Bytes(only) } else { Sink::Pieces(Box::new(self)) }
    }

    /// Shows `visit` the parts of the next `len` bytes: the address, the offset among those bytes, and the length.
    fn advance(&mut self, len: usize, mut visit: impl FnMut(*mut u8, usize, usize)) -> usize {
        let mut done = 0;
        while let Some(run) = self.runs.pop() {
            let part = run.len().min(len - done);
            visit(run.as_ptr().cast(), done, part);
            done += part;
            if part < run.len() {
                // SAFETY: `part` is within the run.
                self.runs.push(NonNull::slice_from_raw_parts(unsafe { run.cast().add(part) }, run.len() - part));
                break;
            }
        }
        done
    }
}

impl Pack for Iov {
    fn size(&self) -> usize {
        self.size
    }

    fn pack(&mut self, _: usize, to: &mut [u8]) -> usize {
        // SAFETY: the promise given to `new`, and the parts add up to no more than `to`.
        self.advance(to.len(), |run, at, len| unsafe { ptr::copy_nonoverlapping(run, to.as_mut_ptr().add(at), len) })
    }

    fn is_plain(&self) -> bool {
        true
    }
}

impl Unpack for Iov {
    fn size(&self) -> usize {
        self.size
    }

    fn unpack(&mut self, _: usize, from: &[u8]) -> Status {
        // SAFETY: the promise given to `new`, and the parts add up to no more than `from`.
        self.advance(from.len(), |run, at, len| unsafe { ptr::copy_nonoverlapping(from.as_ptr().add(at), run, len) });
        Status::OK
    }

    fn is_plain(&self) -> bool {
        true
    }
}
