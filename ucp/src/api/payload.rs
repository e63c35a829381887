//! The data of a message that the user has been told of, and has not received yet.

use std::ptr::NonNull;

use super::operation::note_result;
use super::receive::received;
use super::{Receiving, Scatter, Worker};
use crate::raw::{self, ActivePayload, Request, Sink, TagInfo};
use crate::{Error, Result, Status};

/// The data of a [probed](Worker::probe) or an [active](crate::ActiveMessage) message.
///
/// A long one is still with its sender, who waits until this is received or dropped. Dropping discards the data.
pub struct Payload {
    worker: Worker,
    size: usize,
    /// Taken only when the payload is consumed.
    data: Option<Data>,
}

enum Data {
    Tagged(raw::Message),
    Active(ActivePayload),
}

impl Data {
    /// # Safety
    /// The data came to `worker`. `sink` stays valid, and is left to the request, until that completes.
    unsafe fn receive(self, worker: &Worker, sink: Sink, request: Request) -> Status {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Tagged(message) => worker.raw().receive_message(message, sink, request),
                Self::Active(payload) => worker.raw().fetch(payload, sink, request),
            }
        }
    }
}

impl Payload {
    pub(super) fn tagged(worker: &Worker, message: raw::Message) -> Self {
        Self { worker: worker.clone(), size: message.info().len, data: Some(Data::Tagged(message)) }
    }

    pub(super) fn active(worker: &Worker, payload: ActivePayload) -> Self {
        Self { worker: worker.clone(), size: payload.size(), data: Some(Data::Active(payload)) }
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Like [`Worker::receive`], for this data. The tag of an active message is zero.
    pub fn receive(mut self, room: &mut [u8]) -> Result<TagInfo> {
        let (data, sink) = (self.take(), Sink::Bytes(room.into()));
        // SAFETY: it is the data's own worker. `complete` outlasts the request, and `room` is borrowed for longer.
        let (status, info) = self.worker.complete(|request| unsafe { data.receive(&self.worker, sink, request) });
        received(status, info)
    }

    /// Like [`Payload::receive`], without blocking.
    pub fn start_receive<B: Scatter>(mut self, buffer: B) -> Receiving<B> {
        let data = self.take();
        // SAFETY: it is the data's own worker, and the rest is the promise of `post`.
        Receiving::post(&self.worker, buffer, |sink, request| unsafe { data.receive(&self.worker, sink, request) })
    }

    /// Like [`Payload::receive`], into a vector of the right length.
    pub fn into_vec(mut self) -> Result<Vec<u8>> {
        if let Some(Data::Active(ActivePayload::Bytes(bytes))) = &mut self.data {
            return Ok(std::mem::take(bytes));
        }
        let mut bytes = self.new_room()?;
        self.receive(&mut bytes).map(|_| bytes)
    }

    pub(super) fn new_room(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.size).map_err(|_| {
            Error::new(Status::NO_MEMORY, format!("no memory is left for a message of {} bytes", self.size))
        })?;
        bytes.resize(self.size, 0);
        Ok(bytes)
    }

    fn take(&mut self) -> Data {
        self.data.take().expect("a payload is consumed once")
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        match self.data.take() {
            None | Some(Data::Active(ActivePayload::Bytes(_) | ActivePayload::Short(_))) => {}
            Some(Data::Active(ActivePayload::Offered(offered))) => self.worker.raw().decline(offered, Status::OK),
            // A receive with no room discards the message and releases its sender.
            Some(tagged) => {
                let (no_room, request) = (Sink::Bytes(NonNull::from(&mut [][..])), self.worker.new_request());
                // SAFETY: the data and the request are this worker's, an empty sink is always valid, and the request
                // is not used again.
                unsafe {
                    note_result(request, tagged.receive(&self.worker, no_room, request));
                    self.worker.raw().free(request, false);
                }
            }
        }
    }
}
