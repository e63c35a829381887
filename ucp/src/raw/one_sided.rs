//! Put, get and atomics. To one peer they take effect in the order of these calls.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::fence;

use rucx_ucs::arch;

use super::{Access, Endpoint, Protocol, RemoteKey, Request, Sink, Source, TagInfo, Worker};
use crate::Status;
use crate::engine::{Atomic, Envelope, Outbound, Remote, WordOp};

/// # Safety
/// `place` is mapped memory with room for `data`.
#[inline(always)]
unsafe fn store(data: &[u8], place: NonNull<u8>) {
    // Earlier puts must be seen first.
    fence(Ordering::Release);
    // SAFETY: the caller's promise. A window is a mapping of its own, so it does not overlap the data.
    unsafe { arch::copy(data, place.as_ptr()) };
}

impl Endpoint {
    /// Our own address for an access, if it is allowed and can simply be made. It needs no [`Worker::serialized`].
    #[inline(always)]
    fn mapped_at_once(&self, address: u64, len: usize, access: Access, key: &RemoteKey) -> Option<NonNull<u8>> {
        let (start, offset) = (key.window.as_ref()?.start()?, key.region.admit(address, len, access)?);
        let is_settled = self.settled_at.load(Ordering::Acquire) == self.worker().unsettlings.load(Relaxed);
        // SAFETY: the window holds the whole region.
        is_settled.then(|| unsafe { start.add(offset) })
    }

    /// Asks the engine whether mapped memory may be accessed, and remembers a yes until the worker is next unsettled.
    #[inline(always)]
    fn is_settled(&self) -> bool {
        // Entered throughout, or the end of the link could come between the answer and the note of it.
        let mut engine = self.worker().engine();
        let is_settled = engine.is_settled(self.link());
        if is_settled {
            self.settled_at.store(self.worker().unsettlings.load(Relaxed), Ordering::Release);
        }
        is_settled
    }

    /// Does what [`Endpoint::put_short`] would, if that is only a few stores. It needs no [`Worker::serialized`].
    #[inline(always)]
    pub fn put_tiny(&self, data: &[u8], address: u64, key: &RemoteKey) -> bool {
        let place = (data.len() <= 16).then(|| self.mapped_at_once(address, data.len(), Access::WRITE, key)).flatten();
        // SAFETY: the place has been checked.
        place.map(|place| unsafe { store(data, place) }).is_some()
    }

    /// Does what [`Endpoint::atomic`] would, if the word is mapped here. It needs no [`Worker::serialized`].
    ///
    /// # Safety
    /// `old` has room for the word.
    #[inline(always)]
    pub unsafe fn atomic_at_once(
        &self,
        atomic: Atomic,
        address: u64,
        key: &RemoteKey,
        old: Option<NonNull<u8>>,
    ) -> bool {
        let len = atomic.width as usize;
        let place = self.mapped_at_once(address, len, Access::all(), key).filter(|_| address & (len as u64 - 1) == 0);
        // SAFETY: the place has been checked, and the caller promises the rest.
        place.map(|place| unsafe { atomic.apply(place, old) }).is_some()
    }

    /// Puts `data` if that needs no request. If this returns `Ok(false)`, nothing was done.
    #[inline(always)]
    pub fn put_short(&self, data: &[u8], address: u64, key: &RemoteKey) -> Result<bool, Status> {
        if data.is_empty() {
            return Ok(true);
        }
        let mapped = key.check(address, data.len(), Access::WRITE)?;
        let Some(place) = mapped.filter(|_| self.is_settled()) else {
            self.note_post();
            return Ok(self.worker().engine().put_short(self.link(), Remote { address, region: key.id() }, data));
        };
        // SAFETY: the place has been checked.
        unsafe { store(data, place) };
        Ok(true)
    }

    /// Writes to the peer's memory. It completes when `source` may be reused; a flush waits for its effect.
    /// `immediate` is as for [`SendMode::Immediate`](super::SendMode::Immediate).
    ///
    /// # Safety
    /// `source` stays valid and unchanged until the request completes.
    pub unsafe fn put(
        &self,
        source: Source,
        address: u64,
        key: &RemoteKey,
        immediate: bool,
        request: Request,
    ) -> Status {
        let done = match &source {
            // SAFETY: the caller's promise.
            Source::Bytes(bytes) => self.put_short(unsafe { bytes.as_ref() }, address, key),
            Source::Pieces(pieces) if pieces.size() == 0 => Ok(true),
            Source::Pieces(pieces) => key.check(address, pieces.size(), Access::WRITE).map(|_| false),
        };
        if done != Ok(false) {
            return done.err().unwrap_or(Status::OK);
        }
        self.prepare_to_post();
        let envelope = Envelope::Put { address, region: key.id().into() };
        // SAFETY: the caller's promise.
        self.post(
            unsafe { Outbound::new(self.link(), self.number, envelope, Protocol::BySize, source, Some(request)) },
            immediate,
        )
    }

    /// Fills `sink` from the peer's memory.
    ///
    /// # Safety
    /// `sink` stays valid, and is left to us, until the request completes.
    #[inline]
    pub unsafe fn get(&self, sink: Sink, address: u64, key: &RemoteKey, request: Request) -> Status {
        let len = sink.size();
        let mapped = match key.check(address, len, Access::READ) {
            _ if len == 0 => return Status::OK,
            Err(status) => return status,
            Ok(mapped) => mapped,
        };
        if let (Some(place), Sink::Bytes(to)) = (mapped, &sink)
            && self.is_settled()
        {
            // SAFETY: the place has been checked, and the caller promises the rest.
            unsafe { ptr::copy(place.as_ptr(), to.as_ptr().cast(), len) };
            fence(Ordering::Acquire);
            return Status::OK;
        }
        self.prepare_to_post();
        request.expect_from(self.number, sink);
        request.accept(TagInfo { tag: 0, len });
        self.worker().engine().get(self.link(), Remote { address, region: key.id() }, len, request)
    }

    /// Applies `atomic` to a word of the peer's. With `fetch`, the old value is stored there when the request
    /// completes. Without, it returns the result at once, and a flush waits for its effect.
    ///
    /// # Safety
    /// The place for the old value has room for the word, and is left to us until the request completes.
    #[inline]
    pub unsafe fn atomic(
        &self,
        atomic: Atomic,
        address: u64,
        key: &RemoteKey,
        fetch: Option<(NonNull<u8>, Request)>,
    ) -> Status {
        let len = atomic.width as usize;
        if !address.is_multiple_of(len as u64) {
            log::error!(
                "an atomic on {len} bytes needs an address that is a multiple of {len}, and {address:#x} is not"
            );
            return Status::INVALID_PARAM;
        }
        match key.check(address, len, Access::all()) {
            Err(status) => return status,
            Ok(Some(place)) if self.is_settled() => {
                // SAFETY: the place has been checked, and the caller promises the rest.
                unsafe { atomic.apply(place, fetch.map(|(to, _)| to)) };
                return Status::OK;
            }
            Ok(_) => self.prepare_to_post(),
        }
        let request = fetch.map(|(to, request)| {
            request.expect_from(self.number, Sink::Bytes(NonNull::slice_from_raw_parts(to, len)));
            request.accept(TagInfo { tag: 0, len });
            request
        });
        self.worker()
            .engine()
            .post_word(self.link(), WordOp::atomic(atomic, Remote { address, region: key.id() }, request))
    }

    /// Sends the worker's next access to mapped memory by way of the engine. The worker is serialized.
    #[inline(always)]
    fn note_post(&self) {
        let unsettlings = &self.worker().unsettlings;
        unsettlings.store(unsettlings.load(Relaxed) + 1, Relaxed);
        if !self.has_posted.get() {
            self.has_posted.set(true);
        }
    }

    /// Comes before each operation that is posted. Holds back a caller that posts faster than the peer takes, and
    /// never waits for anything.
    #[inline]
    fn prepare_to_post(&self) {
        self.note_post();
        while self.worker().engine().is_backed_up(self.link()) {
            if self.worker().progress_without_callbacks() == 0 {
                std::thread::yield_now();
            }
        }
    }
}

impl Worker {
    /// Orders later puts and atomics after earlier ones to the same peer. Lanes and mapped memory keep that order
    /// among themselves, so only the processor has to be told.
    pub fn fence(&self) {
        fence(Ordering::SeqCst);
    }
}
