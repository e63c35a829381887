//! Tagged messages: send, receive and probe.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::time::{Duration, Instant};

use rucx_uct::Frame;

use super::{Callback, Endpoint, Pattern, Request, Sink, Source, TagInfo, Worker};
use crate::Status;
use crate::engine::{Body, Envelope, Outbound, Protocol, kind};

/// A peer that is not stopped answers a cancel well within this, also while it computes.
const VERDICT_PATIENCE: Duration = Duration::from_millis(100);

/// When a tagged send completes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SendMode {
    /// When its buffer may be reused.
    Standard,
    /// When a receive has matched it, too.
    Synchronous,
    /// Before the call returns, or else it fails with [`Status::NO_RESOURCE`] and nothing is sent.
    Immediate,
}

/// A message that a probe has taken out of matching. It must be [received](Worker::receive_message).
pub struct Message {
    tag: u64,
    body: Body,
}

impl Message {
    /// Its tag and length.
    pub fn info(&self) -> TagInfo {
        TagInfo { tag: self.tag, len: self.body.len() }
    }
}

impl Endpoint {
    /// Does what [`Endpoint::send_short`] would, if that is only a few stores. It needs no [`Worker::serialized`].
    #[inline(always)]
    pub fn send_tiny(&self, tag: u64, data: &[u8]) -> bool {
        self.send_tiny_frame(Frame { kind: kind::TAG, word: tag, payload: data })
    }

    /// It makes no call, so its caller saves few registers. That counts: a sender's stores queue up behind the one
    /// that waits for the ring's line.
    #[inline(always)]
    pub(super) fn send_tiny_frame(&self, frame: Frame<'_>) -> bool {
        let Some(mut engine) = self.worker().engine_at_once() else { return false };
        let link = engine.node.link(self.link());
        link.is_some_and(|link| frame.payload.len() < link.state.short_below && link.lane.send_tiny(frame))
    }

    /// Sends `data` if that needs no request. If this returns `false`, nothing was sent.
    #[inline(always)]
    pub fn send_short(&self, tag: u64, data: &[u8]) -> bool {
        self.worker().engine().send_short(self.link(), Frame { kind: kind::TAG, word: tag, payload: data })
    }

    /// Sends a message. Messages to one peer match in the order of these calls.
    ///
    /// # Safety
    /// `source` stays valid and unchanged until the request completes.
    pub unsafe fn send(&self, tag: u64, source: Source, mode: SendMode, request: Request) -> Status {
        if let (Source::Bytes(bytes), SendMode::Standard | SendMode::Immediate) = (&source, mode)
            // SAFETY: the caller's promise.
            && self.send_short(tag, unsafe { bytes.as_ref() })
        {
            return Status::OK;
        }
        let envelope = Envelope::Tag { tag, synchronous: mode == SendMode::Synchronous };
        // SAFETY: the caller's promise.
        let send =
            unsafe { Outbound::new(self.link(), self.number, envelope, Protocol::BySize, source, Some(request)) };
        self.post(send, mode == SendMode::Immediate)
    }

    pub(super) fn post(&self, send: Outbound, immediate: bool) -> Status {
        let posted = self.worker().engine().post(send, immediate);
        // A refused source is dropped here, outside the engine.
        posted.unwrap_or_else(|(status, _source)| status)
    }
}

impl Worker {
    /// Says which bits of a tag tell its sender. Only `rucx stat` uses that.
    pub fn set_sender_mask(&self, mask: u64) {
        self.engine().core.sender_mask = mask;
    }

    /// Has a tagged send fail with [`Status::CANCELED`], unless a receive or a probe has seen its message, or it
    /// needs neither in order to complete. It ends in a later [`Worker::progress`]. Any other request is left alone.
    pub fn withdraw(&self, request: Request) {
        let mut engine = self.engine();
        if request.status() == Status::IN_PROGRESS {
            engine.withdraw(request);
        }
    }

    /// Like [`Worker::withdraw`], but waits a moment for the receiver's answer, running no callback. Programs test a
    /// cancelled send once, and have it received if it has not ended by then.
    pub fn withdraw_promptly(&self, request: Request) {
        if request.status() != Status::IN_PROGRESS {
            return;
        }
        let (key, deadline) = (request.send_key(), Instant::now() + VERDICT_PATIENCE);
        self.withdraw(request);
        while self.engine().awaits_verdict(key, Instant::now() > deadline) {
            if self.progress_without_callbacks() == 0 {
                std::thread::yield_now();
            }
        }
    }

    /// Receives the oldest message that `pattern` accepts, from any peer.
    /// One that does not fit fails the receive with [`Status::MESSAGE_TRUNCATED`], and nothing is written.
    ///
    /// # Safety
    /// `sink` stays valid, and is left to us, until the request completes.
    #[inline(always)]
    pub unsafe fn receive(&self, pattern: Pattern, sink: Sink, request: Request) -> Status {
        request.expect(pattern, sink);
        let mut engine = self.engine();
        request.set_since(engine.core.clock);
        if engine.core.unexpected.is_empty() && engine.core.posted.has_room() {
            engine.core.posted.push(request);
            Status::IN_PROGRESS
        } else {
            engine.receive_or_post(pattern, request)
        }
    }

    /// Does what [`Worker::receive`] would, if that is only to note the receive. It needs no [`Worker::serialized`].
    /// The request is `own_request`, or else from the pool.
    ///
    /// # Safety
    /// As for [`Worker::receive`], [`Request::in_place`] and [`Request::set_callback`].
    #[inline(always)]
    pub unsafe fn post_receive(
        &self,
        pattern: Pattern,
        buffer: NonNull<[u8]>,
        own_request: Option<*mut c_void>,
        callback: Option<Callback>,
    ) -> Option<Request> {
        let mut engine = self
            .engine_at_once()
            .filter(|engine| engine.core.unexpected.is_empty() && engine.core.posted.has_room())?;
        // SAFETY: the caller's promise.
        let request =
            own_request.map_or_else(|| self.spare_request(), |handle| Some(unsafe { Request::in_place(handle) }))?;
        // First, while it is still known that there is room.
        engine.core.posted.push(request);
        // SAFETY: the caller's promise.
        callback.inspect(|&callback| unsafe { request.set_callback(callback) });
        request.expect(pattern, Sink::Bytes(buffer));
        request.set_since(engine.core.clock);
        Some(request)
    }

    /// What [`Worker::receive`] would match now. Its sender can no longer withdraw it.
    pub fn peek(&self, pattern: Pattern) -> Option<TagInfo> {
        self.engine().peek_message(pattern)
    }

    /// Whether [`Worker::receive`] would complete at once, into plain memory.
    pub fn has_whole_message(&self, pattern: Pattern) -> bool {
        matches!(self.engine().next_message(pattern), Some((_, Body::Bytes(_))))
    }

    /// Takes what [`Worker::receive`] would match now, so that no other receive can.
    pub fn probe(&self, pattern: Pattern) -> Option<Message> {
        self.engine().take_message(pattern).map(|(tag, body)| Message { tag, body })
    }

    /// Receives a message that this worker's [`Worker::probe`] gave.
    ///
    /// # Safety
    /// As for [`Worker::receive`].
    pub unsafe fn receive_message(&self, Message { tag, body }: Message, sink: Sink, request: Request) -> Status {
        request.expect(Pattern { tag, mask: u64::MAX }, sink);
        self.engine().receive(tag, body, request)
    }
}
