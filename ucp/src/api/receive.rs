//! Receiving tagged messages.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::operation::Operation;
use super::{Payload, Scatter, Worker};
use crate::raw::{Pattern, Request, Sink, TagInfo};
use crate::{Error, Result, Status};

impl Pattern {
    /// Accepts every tag.
    pub const ANY: Self = Self { tag: 0, mask: 0 };
}

impl From<u64> for Pattern {
    /// Accepts this tag alone.
    #[inline(always)]
    fn from(tag: u64) -> Self {
        Self { tag, mask: u64::MAX }
    }
}

/// A receive that owns its buffer. Await it, or [`wait`](Self::wait).
///
/// Dropping it cancels it. A message that it has matched by then is lost, which [`cancel`](Self::cancel) avoids.
///
/// The buffer cannot be freed meanwhile:
///
/// ```compile_fail,E0382
/// async fn free_early(worker: &rucx_ucp::Worker, room: Vec<u8>) {
///     let receiving = worker.start_receive(7, room);
///     drop(room);
///     receiving.await;
/// }
/// ```
///
/// Nor can it be a borrowed one, which could go while a forgotten receive still writes to it:
///
/// ```compile_fail,E0277
/// fn lend(worker: &rucx_ucp::Worker, room: &mut [u8]) {
///     std::mem::forget(worker.start_receive(7, room));
/// }
/// ```
#[must_use = "dropping a receive cancels it"]
pub struct Receiving<B: 'static>(Operation<B>);

impl<B: Scatter> Receiving<B> {
    /// `post` starts a receive on `worker`. Its sink is left to it until the request completes.
    #[inline(always)]
    pub(super) fn post(worker: &Worker, buffer: B, post: impl FnOnce(Sink, Request) -> Status) -> Self {
        Self(Operation::start_filling(worker, buffer, post))
    }

    /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.0.is_done()
    }

    /// Makes progress until the receive has ended, and gives the buffer back, with the message at its start.
    #[inline(always)]
    pub fn wait(self) -> (Result<TagInfo>, B) {
        let (status, info, buffer) = self.0.wait();
        (received(status, info), buffer)
    }

    /// Withdraws the receive, which then fails with [`Status::CANCELED`]. If it has matched a message already, it
    /// ends with that message instead. So `cancel().await` and `cancel().wait()` lose none.
    pub fn cancel(self) -> Self {
        self.0.cancel();
        self
    }
}

impl<B: Scatter> Future for Receiving<B> {
    type Output = (Result<TagInfo>, B);

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(context).map(|(status, info, buffer)| (received(status, info), buffer))
    }
}

impl Worker {
    /// Waits for the oldest message, from any peer, that a tag or a [`Pattern`] accepts.
    ///
    /// A message that does not fit is dropped, with [`Status::MESSAGE_TRUNCATED`]. A receive belongs to no peer, so a
    /// peer's death does not end the wait: [`Worker::start_receive`] shows how to watch for that.
    #[inline(always)]
    pub fn receive(&self, pattern: impl Into<Pattern>, room: &mut [u8]) -> Result<TagInfo> {
        let (pattern, sink) = (pattern.into(), Sink::Bytes(room.into()));
        // SAFETY: `complete` outlasts the request, and `room` is borrowed for longer.
        let (status, info) = self.complete(|request| unsafe { self.raw().receive(pattern, sink, request) });
        received(status, info)
    }

    /// Like [`Worker::receive`], without blocking.
    ///
    /// ```
    /// # use rucx_ucp::{Context, Settings, Status, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let context = Context::new(settings)?;
    /// # let (worker, peer) = (Worker::new(&context)?, Worker::new(&context)?);
    /// let endpoint = worker.connect(&peer.address())?;
    /// let receiving = worker.start_receive(7, vec![0; 64]);
    /// drop(peer);
    ///
    /// worker.progress_until(|| receiving.is_done() || endpoint.failure().is_some());
    /// let (result, _buffer) = receiving.cancel().wait();
    /// assert_eq!(result.unwrap_err().status, Status::CANCELED);
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    #[inline(always)]
    pub fn start_receive<B: Scatter>(&self, pattern: impl Into<Pattern>, buffer: B) -> Receiving<B> {
        let pattern = pattern.into();
        // SAFETY: the promise of `post`.
        Receiving::post(self, buffer, |sink, request| unsafe { self.raw().receive(pattern, sink, request) })
    }

    /// What a receive would match now. This makes no progress.
    pub fn peek(&self, pattern: impl Into<Pattern>) -> Option<TagInfo> {
        self.raw().peek(pattern.into())
    }

    /// Takes what a receive would match now, so that no other receive can. This makes no progress.
    ///
    /// ```
    /// # use rucx_ucp::{Context, Pattern, Settings, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let worker = Worker::new(&Context::new(settings)?)?;
    /// # let endpoint = worker.connect(&worker.address())?;
    /// endpoint.send(7, b"of any length")?;
    ///
    /// worker.progress_until(|| worker.peek(Pattern::ANY).is_some());
    /// let (info, payload) = worker.probe(Pattern::ANY).unwrap();
    /// assert_eq!(info.tag, 7);
    /// assert_eq!(payload.into_vec()?, b"of any length");
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub fn probe(&self, pattern: impl Into<Pattern>) -> Option<(TagInfo, Payload)> {
        self.raw().probe(pattern.into()).map(|message| (message.info(), Payload::tagged(self, message)))
    }
}

#[inline(always)]
pub(super) fn received(status: Status, info: TagInfo) -> Result<TagInfo> {
    if status.is_error() { Err(receive_error(status, info)) } else { Ok(info) }
}

#[cold]
fn receive_error(status: Status, TagInfo { tag, len }: TagInfo) -> Error {
    let message = match status {
        Status::MESSAGE_TRUNCATED => format!(
            "a message of {len} bytes with tag {tag:#x} did not fit its buffer and was dropped; \
             use a longer buffer, or probe for the length"
        ),
        Status::CANCELED if len == 0 => "the receive was cancelled".to_owned(),
        _ => format!("the sender of a message of {len} bytes with tag {tag:#x} did not deliver it: {status}"),
    };
    Error::new(status, message)
}
