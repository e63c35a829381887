//! Put and get, through a key to a peer's region.

use std::fmt;

use super::region::check_bounds;
use super::{Endpoint, Gather, Reading, Scatter, Sending};
use crate::raw::{self, Sink, Source};
use crate::{Access, Error, Result, Status};

/// The right to access a peer's [`Region`](crate::Region), and the way there. Places are offsets into the region.
///
/// Operations on one peer take effect in the order of their calls. Starting one blocks while thousands are
/// unanswered. A key may be dropped while its operations go on.
pub struct RemoteKey {
    raw: raw::RemoteKey,
    start: u64,
    size: usize,
    access: Access,
    endpoint: Endpoint,
}

impl Endpoint {
    /// Reads the [key](crate::Region::key) of a region in this peer's process.
    pub fn unpack_key(&self, packed: &[u8]) -> Result<RemoteKey> {
        let raw = raw::RemoteKey::unpack(self.raw(), packed)?;
        let (start, size, access) = raw.extent();
        // Atomics check the owner's address, and are then applied to ours.
        if raw.local_address(start).is_ok_and(|ours| ours.addr().get() as u64 % 8 != start % 8) {
            let message = "the memory key does not describe the memory that it leads to; pass it on unchanged";
            return Err(Error::new(Status::INVALID_PARAM, message));
        }
        Ok(RemoteKey { raw, start, size: size as usize, access, endpoint: self.clone() })
    }
}

impl RemoteKey {
    /// The endpoint that it was unpacked on, whose [`flush`](Endpoint::flush) waits for puts and posted atomics.
    #[inline(always)]
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The region's length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Writes to the region, and returns when `data` is no longer needed. A flush waits for the effect, and tells
    /// whether the owner has refused it.
    #[inline(always)]
    pub fn put(&self, offset: usize, data: &[u8]) -> Result<()> {
        let address = self.address(offset, data.len(), Access::WRITE)?;
        if self.put_short(address, data) { Ok(()) } else { self.put_borrowed(address, data) }
    }

    /// Like [`RemoteKey::put`], without blocking.
    #[inline(always)]
    pub fn start_put<B: Gather>(&self, offset: usize, buffer: B) -> Sending<B> {
        match self.address(offset, buffer.len_to_send(), Access::WRITE) {
            Err(error) => Sending::ended(Err(error), buffer),
            Ok(address) if buffer.whole().is_some_and(|data| self.put_short(address, data)) => {
                Sending::ended(Ok(()), buffer)
            }
            // SAFETY: the promise of `post`.
            Ok(address) => Sending::post(&self.endpoint, buffer, |source, request| unsafe {
                self.endpoint.raw().put(source, address, &self.raw, false, request)
            }),
        }
    }

    /// Fills `room` from the region.
    #[inline]
    pub fn get(&self, offset: usize, room: &mut [u8]) -> Result<()> {
        let (address, sink) = (self.address(offset, room.len(), Access::READ)?, Sink::Bytes(room.into()));
        // SAFETY: `complete` outlasts the request, and `room` is borrowed for longer.
        let post = |request| unsafe { self.endpoint.raw().get(sink, address, &self.raw, request) };
        self.endpoint.explain(self.endpoint.worker().complete(post).0)
    }

    /// Like [`RemoteKey::get`], without blocking.
    #[inline]
    pub fn start_get<B: Scatter>(&self, offset: usize, mut buffer: B) -> Reading<B> {
        let len = buffer.len_to_fill();
        match self.address(offset, len, Access::READ) {
            Err(error) => Reading::refused(error, buffer),
            // SAFETY: the promise of `post`.
            Ok(address) => Reading::post(&self.endpoint, buffer, Some(len), |sink, request| unsafe {
                self.endpoint.raw().get(sink, address, &self.raw, request)
            }),
        }
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> &raw::RemoteKey {
        &self.raw
    }

    /// The owner's address for an access that the key allows.
    #[inline(always)]
    pub(super) fn address(&self, offset: usize, len: usize, access: Access) -> Result<u64> {
        check_bounds(offset, len, self.size)?;
        if self.access.contains(access) { Ok(self.start.wrapping_add(offset as u64)) } else { Err(self.denied(access)) }
    }

    #[cold]
    fn denied(&self, wanted: Access) -> Error {
        let lacking = if self.access.contains(wanted & Access::READ) { "WRITE" } else { "READ" };
        Error::new(Status::INVALID_ADDR, format!("the key does not allow this; make its region with Access::{lacking}"))
    }

    #[inline(always)]
    fn put_short(&self, address: u64, data: &[u8]) -> bool {
        self.endpoint.raw().put_short(data, address, &self.raw) == Ok(true)
    }

    #[inline(never)]
    fn put_borrowed(&self, address: u64, data: &[u8]) -> Result<()> {
        let source = Source::Bytes(data.into());
        // SAFETY: `complete` outlasts the request, and `data` is borrowed for longer.
        let post = |request| unsafe { self.endpoint.raw().put(source, address, &self.raw, false, request) };
        self.endpoint.explain(self.endpoint.worker().complete(post).0)
    }
}

impl fmt::Debug for RemoteKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RemoteKey({} bytes, {:?})", self.size, self.endpoint)
    }
}
