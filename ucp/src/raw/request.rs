//! The state of one operation, in memory that its caller can poll.
//!
//! - The memory is `[header | client area]`, and a C caller holds the address of the boundary.
//! - While the status is "in progress", the header belongs to whoever has the engine.
//! - The final status is stored with `Release`, and the library never touches a caller's own request after that.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicI8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bitflags::bitflags;
use rucx_ucs::arch;
use rucx_ucs::pool::Key;

use super::buffer::Scatter;
use super::{Pattern, Sink, Worker};
use crate::Status;
use crate::matching::Receive;

bitflags! {
    /// Reasons why a request cannot be completed by merely storing its status.
    #[derive(Clone, Copy, PartialEq)]
    struct Duties: u8 {
        const CALLBACK = 1;
        /// Its caller has let go, so it returns to the pool.
        const RELEASED = 2;
        /// `buffer` is a `Box<Scatter>`.
        const SCATTER = 4;
    }
}

#[repr(C, align(8))]
struct Header {
    /// First, because the pool overwrites this word of a free request.
    mask: Cell<u64>,
    status: AtomicI8,
    duties: Cell<Duties>,
    is_receive: Cell<bool>,
    /// When a receive was posted, by the engine's clock.
    since: Cell<u32>,
    /// The wanted tag, and after a match the sender's. For a send, its key in the engine.
    tag: Cell<u64>,
    len: Cell<usize>,
    capacity: Cell<usize>,
    buffer: Cell<*mut u8>,
    /// Whose pool it is from. Null for a caller's own.
    worker: Cell<*const Worker>,
    callback: Cell<Option<Callback>>,
}

/// What a matched message says of itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TagInfo {
    /// The sender's whole tag.
    pub tag: u64,
    /// The message's whole length, also if it was truncated.
    pub len: usize,
}

/// What to do when a request completes.
#[derive(Clone, Copy)]
pub struct Callback {
    /// Runs on the thread that makes progress, and may use the worker.
    pub call: unsafe fn(&Completion),
    /// For `call` to interpret.
    pub data: [*mut c_void; 2],
}

/// A copy of what a callback needs, since the request may be gone as soon as its status is seen.
pub struct Completion {
    /// The request's [handle](Request::handle).
    pub handle: *mut c_void,
    /// The result.
    pub status: Status,
    /// For a receive.
    pub info: TagInfo,
    /// That of the [`Callback`].
    pub data: [*mut c_void; 2],
}

/// The client area of a worker's pooled requests.
#[derive(Clone, Copy, Default)]
pub struct RequestLayout {
    /// Its length.
    pub size: usize,
    /// Called once for each place in the pool, with its handle.
    pub init: Option<unsafe extern "C" fn(*mut c_void)>,
    /// Called once for each place when the worker is dropped.
    pub cleanup: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// A pointer to a request. Whoever makes one promises that the request lives as long as it is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Request(NonNull<Header>);

impl Request {
    /// The bytes before the handle.
    pub const SIZE: usize = size_of::<Header>();

    /// # Safety
    /// `handle` is that of a request, which is not used after it has been freed.
    #[inline(always)]
    pub unsafe fn from_handle(handle: *mut c_void) -> Self {
        // SAFETY: the header lies just before the handle, in the same allocation.
        Self(unsafe { NonNull::new_unchecked(handle.byte_sub(Self::SIZE).cast()) })
    }

    /// Makes a request in the caller's memory.
    ///
    /// # Safety
    /// The [`Request::SIZE`] bytes before `handle` are aligned to 8, and ours until the request has completed.
    #[inline(always)]
    pub unsafe fn in_place(handle: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::in_slot(Self::from_handle(handle).0.cast(), ptr::null()) }
    }

    /// # Safety
    /// `slot` is aligned and writable for a header.
    #[inline(always)]
    pub(super) unsafe fn in_slot(slot: NonNull<u8>, worker: *const Worker) -> Self {
        let header = Header {
            mask: 0.into(),
            status: Status::IN_PROGRESS.0.into(),
            duties: Duties::empty().into(),
            is_receive: false.into(),
            since: 0.into(),
            tag: 0.into(),
            len: 0.into(),
            capacity: 0.into(),
            buffer: Cell::new(ptr::null_mut()),
            worker: worker.into(),
            callback: None.into(),
        };
        // SAFETY: the caller's promise.
        unsafe { slot.cast().write(header) };
        Self(slot.cast())
    }

    /// # Safety
    /// `slot` has been through `in_slot`, and its last operation is over.
    #[inline(always)]
    pub(super) unsafe fn reuse(slot: NonNull<u8>) -> Self {
        let request = Self(slot.cast());
        request.header().duties.set(Duties::empty());
        request.header().is_receive.set(false);
        request.rewind();
        request
    }

    #[inline(always)]
    pub(super) fn slot(self) -> NonNull<u8> {
        self.0.cast()
    }

    #[inline(always)]
    fn header(&self) -> &Header {
        // SAFETY: the promise of the type.
        unsafe { self.0.as_ref() }
    }

    /// The start of the client area.
    #[inline(always)]
    pub fn handle(self) -> *mut c_void {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// The result, or "in progress". Any thread may ask.
    #[inline(always)]
    pub fn status(self) -> Status {
        // SAFETY: the promise of the type. Only the status is borrowed, as the rest may be in use.
        Status(unsafe { &(*self.0.as_ptr()).status }.load(Acquire))
    }

    /// What a receive has matched. Only for a request that has completed.
    #[inline(always)]
    pub fn info(self) -> TagInfo {
        TagInfo { tag: self.header().tag.get(), len: self.header().len.get() }
    }

    /// Whether [`Request::info`] means anything.
    #[inline(always)]
    pub fn is_receive(self) -> bool {
        self.header().is_receive.get()
    }

    /// The worker whose pool this is from, or null for a caller's own request.
    #[inline(always)]
    pub fn worker(self) -> *const Worker {
        self.header().worker.get()
    }

    /// Sets the callback. Only for a request that has not been given to an operation yet.
    ///
    /// # Safety
    /// `callback` may be called once, with this request's completion.
    #[inline(always)]
    pub unsafe fn set_callback(self, callback: Callback) {
        self.header().callback.set(Some(callback));
        self.add_duty(Duties::CALLBACK);
    }

    #[inline(always)]
    fn add_duty(self, duty: Duties) {
        self.header().duties.set(self.header().duties.get() | duty);
    }

    #[inline(always)]
    fn has_duty(self, duty: Duties) -> bool {
        self.header().duties.get().contains(duty)
    }

    /// Whether its caller has let go of it without a callback.
    pub(crate) fn is_unwatched(self) -> bool {
        self.has_duty(Duties::RELEASED) && !self.has_callback()
    }

    pub(crate) fn has_callback(self) -> bool {
        self.has_duty(Duties::CALLBACK)
    }

    #[inline(always)]
    pub(crate) fn has_duties(self) -> bool {
        !self.header().duties.get().is_empty()
    }

    #[inline(always)]
    pub(crate) fn scatters(self) -> bool {
        self.has_duty(Duties::SCATTER)
    }

    #[inline(always)]
    pub(super) fn rewind(self) {
        self.header().status.store(Status::IN_PROGRESS.0, Relaxed);
    }

    pub(super) fn release(self, keep_callback: bool) {
        let dropped = if keep_callback { Duties::empty() } else { Duties::CALLBACK };
        self.header().duties.set(self.header().duties.get().difference(dropped) | Duties::RELEASED);
    }

    /// Makes the result visible, with no callback. Only for a request that no operation has. It may be gone afterwards.
    #[inline(always)]
    pub fn publish(self, status: Status) {
        // SAFETY: the promise of the type. Nothing else is borrowed, since the memory may go with this store.
        unsafe { &(*self.0.as_ptr()).status }.store(status.0, Release);
    }

    /// Completes the request with all its duties, outside the engine. Returns whether it must go back to its pool.
    #[inline(always)]
    pub(super) fn conclude(self, mut status: Status) -> bool {
        if self.scatters() {
            status = self.finish_scatter(status);
        }
        let released = self.has_duty(Duties::RELEASED);
        let callback = self.header().callback.get().filter(|_| self.has_callback());
        let info = self.info();
        self.publish(status);
        if let Some(Callback { call, data }) = callback {
            // SAFETY: the promise given to `set_callback`.
            unsafe { call(&Completion { handle: self.handle(), status, info, data }) };
        }
        released
    }

    /// Ends the use of a sink of pieces, and returns the receive's result.
    #[cold]
    pub(crate) fn finish_scatter(self, status: Status) -> Status {
        self.header().duties.set(self.header().duties.get().difference(Duties::SCATTER));
        // SAFETY: the duty said that the buffer is such a box, and no longer does.
        unsafe { Box::from_raw(self.header().buffer.get().cast::<Scatter>()) }.finish(status)
    }

    /// Makes this a receive.
    #[inline(always)]
    pub(super) fn expect(self, pattern: Pattern, sink: Sink) {
        let (buffer, capacity) = match sink {
            Sink::Bytes(bytes) => (bytes.as_ptr().cast(), bytes.len()),
            Sink::Pieces(pieces) => {
                self.add_duty(Duties::SCATTER);
                let capacity = pieces.size();
                (Box::into_raw(Box::new(Scatter::new(pieces))).cast(), capacity)
            }
        };
        let header = self.header();
        header.is_receive.set(true);
        header.tag.set(pattern.tag);
        header.mask.set(pattern.mask);
        header.buffer.set(buffer);
        header.capacity.set(capacity);
    }

    /// Makes this a get or a fetching atomic of the endpoint `number`.
    #[inline(always)]
    pub(super) fn expect_from(self, number: u32, sink: Sink) {
        self.expect(Pattern { tag: 0, mask: number.into() }, sink);
    }

    /// Only for a request that has been through [`Request::expect_from`].
    pub(crate) fn is_of_endpoint(self, number: u32) -> bool {
        self.header().mask.get() == u64::from(number)
    }

    pub(crate) fn capacity(self) -> usize {
        self.header().capacity.get()
    }

    pub(crate) fn since(self) -> u32 {
        self.header().since.get()
    }

    #[inline(always)]
    pub(crate) fn set_since(self, clock: u32) {
        self.header().since.set(clock);
    }

    /// If this is no send, the key is stale or another's.
    pub(crate) fn send_key(self) -> Key {
        Key::from_bits(self.header().tag.get())
    }

    pub(crate) fn set_send_key(self, key: Key) {
        self.header().tag.set(key.to_bits());
    }

    pub(crate) fn set_len(self, len: usize) {
        self.header().len.set(len);
    }

    /// Notes what the receive has matched. Returns whether it fits.
    #[inline(always)]
    pub(crate) fn accept(self, TagInfo { tag, len }: TagInfo) -> bool {
        self.header().tag.set(tag);
        self.header().len.set(len);
        len <= self.header().capacity.get()
    }

    /// Where `len` bytes at `offset` belong, if that is one run of memory within the receive's buffer.
    #[inline(always)]
    pub(crate) fn place(self, offset: usize, len: usize) -> Option<NonNull<u8>> {
        let fits = !self.scatters() && offset + len <= self.header().capacity.get();
        // SAFETY: the offset is within the buffer, which is not null.
        fits.then(|| unsafe { NonNull::new_unchecked(self.header().buffer.get().add(offset)) })
    }

    /// Stores the next piece of a message that [fits](Self::accept).
    #[inline(always)]
    pub(crate) fn write(self, offset: usize, piece: &[u8], on_async_thread: bool) {
        match self.place(offset, piece.len()) {
            // SAFETY: the buffer is ours until the receive completes, and no piece comes from it.
            Some(place) => unsafe { arch::copy(piece, place.as_ptr()) },
            None => self.scatter(piece, on_async_thread),
        }
    }

    #[inline(never)]
    fn scatter(self, piece: &[u8], on_async_thread: bool) {
        assert!(self.scatters(), "a piece lies outside the message that was accepted");
        // SAFETY: the duty says what the buffer is, and the engine's holder is its only user.
        unsafe { &mut *self.header().buffer.get().cast::<Scatter>() }.write(piece, on_async_thread);
    }
}

impl Receive for Request {
    #[inline(always)]
    fn pattern(self) -> Pattern {
        Pattern { tag: self.header().tag.get(), mask: self.header().mask.get() }
    }
}
