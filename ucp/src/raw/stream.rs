//! Streams of bytes between an endpoint and its partner.

use std::rc::Rc;

use super::{Endpoint, Pattern, Protocol, Request, Sink, Source, Worker};
use crate::engine::{Envelope, Outbound, StreamReceive};
use crate::{Error, Status};

impl Endpoint {
    /// Appends to the stream. The send completes without waiting for a receive, while the peer has room.
    ///
    /// # Safety
    /// `source` stays valid and unchanged until the request completes.
    pub unsafe fn stream_send(&self, source: Source, request: Request) -> Status {
        if self.is_for_replies() {
            log::error!(
                "a reply endpoint that the library has made has no stream; create an endpoint to that peer first"
            );
            return Status::NOT_CONNECTED;
        }
        if let Source::Bytes(bytes) = &source
            // SAFETY: the caller's promise.
            && self.stream_send_short(unsafe { bytes.as_ref() })
        {
            return Status::OK;
        }
        // SAFETY: the caller's promise.
        let send = unsafe {
            Outbound::new(self.link(), self.number, Envelope::Stream, Protocol::Eager, source, Some(request))
        };
        self.post(send, false)
    }

    /// Appends `data` if that needs no request. If this returns `false`, nothing was sent.
    #[inline]
    pub fn stream_send_short(&self, data: &[u8]) -> bool {
        !self.is_for_replies() && self.worker().engine().stream_short(self.link(), self.number, data)
    }

    /// Receives the next bytes. It completes once it has a positive multiple of `unit`, or `sink` is full.
    /// The request's length then says how many it has got.
    ///
    /// # Safety
    /// `sink` stays valid, and is left to us, until the request completes.
    pub unsafe fn stream_receive(&self, sink: Sink, unit: usize, request: Request) -> Status {
        let capacity = sink.size();
        request.expect(Pattern { tag: 0, mask: 0 }, sink);
        request.set_len(0);
        self.worker().engine().stream_receive(self.link(), self.number, StreamReceive { request, capacity, unit })
    }

    /// How many bytes have arrived and wait for a receive.
    pub fn stream_held(&self) -> usize {
        self.worker().engine().stream_held(self.link(), self.number)
    }

    /// Takes some of the bytes that have arrived. It fails only once there are none and no more can come.
    pub fn stream_take(&self) -> Result<Option<Vec<u8>>, Error> {
        let taken = self.worker().engine().stream_take(self.link(), self.number);
        taken.map_or_else(|| self.failure().map_or(Ok(None), Err), |bytes| Ok(Some(bytes)))
    }
}

impl Worker {
    /// An endpoint that holds stream data, of which some has come since this last gave it.
    pub fn next_readable(&self) -> Option<Rc<Endpoint>> {
        self.engine().next_readable()
    }
}
