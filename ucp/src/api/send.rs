//! Sending tagged messages.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::operation::{CONSUMED, Operation};
use super::{Endpoint, Gather};
use crate::raw::{Request, SendMode, Source};
use crate::{Result, Status};

/// A send or a put that owns its buffer. Await it, or [`wait`](Self::wait). If it is dropped, it goes on, and the
/// worker frees the buffer afterwards.
///
/// The buffer cannot be touched meanwhile:
///
/// ```compile_fail,E0382
/// fn scribble(endpoint: &rucx_ucp::Endpoint, mut data: Vec<u8>) {
///     let sending = endpoint.start_send(7, data);
///     data.clear();
/// }
/// ```
#[must_use = "only its result tells whether the send failed"]
pub struct Sending<B: 'static>(State<B>);

enum State<B: 'static> {
    /// It needed no request.
    Ended(Option<(Result<()>, B)>),
    Posted(Operation<B>, Endpoint),
}

impl<B: Gather> Sending<B> {
    #[inline(always)]
    pub(super) fn ended(result: Result<()>, buffer: B) -> Self {
        Self(State::Ended(Some((result, buffer))))
    }

    /// `post` starts a send on `endpoint`. Its source stays valid and unchanged until the request completes.
    pub(super) fn post(endpoint: &Endpoint, buffer: B, post: impl FnOnce(Source, Request) -> Status) -> Self {
        // SAFETY: the operation keeps the buffer until its request has ended.
        let post = |buffer: &mut B, request| post(unsafe { buffer.source() }, request);
        Self(State::Posted(Operation::start(endpoint.worker(), buffer, post), endpoint.clone()))
    }

    /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        match &self.0 {
            State::Ended(..) => true,
            State::Posted(operation, _) => operation.is_done(),
        }
    }

    /// Withdraws a tagged send, which then fails with [`Status::CANCELED`] and is never received. If a receive or a
    /// probe has seen its message, or it needs neither in order to complete, it ends as usual instead.
    ///
    /// ```
    /// # use rucx_ucp::{Context, Pattern, Settings, Status, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let worker = Worker::new(&Context::new(settings)?)?;
    /// # let endpoint = worker.connect(&worker.address())?;
    /// let (result, _buffer) = endpoint.start_send_sync(7, "unwanted".to_owned()).cancel().wait();
    /// assert_eq!(result.unwrap_err().status, Status::CANCELED);
    /// assert!(worker.peek(Pattern::ANY).is_none());
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub fn cancel(self) -> Self {
        if let State::Posted(operation, endpoint) = &self.0 {
            endpoint.worker().raw().withdraw(operation.request());
        }
        self
    }

    /// Makes progress until the send has ended, and gives the buffer back.
    #[inline(always)]
    pub fn wait(self) -> (Result<()>, B) {
        match self.0 {
            State::Ended(outcome) => outcome.expect(CONSUMED),
            State::Posted(operation, endpoint) => {
                let (status, _, buffer) = operation.wait();
                (endpoint.explain(status), buffer)
            }
        }
    }
}

/// The bytes of a buffer stay in place when it moves.
impl<B> Unpin for Sending<B> {}

impl<B: Gather> Future for Sending<B> {
    type Output = (Result<()>, B);

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            State::Ended(outcome) => Poll::Ready(outcome.take().expect(CONSUMED)),
            State::Posted(operation, endpoint) => {
                operation.poll(context).map(|(status, _, buffer)| (endpoint.explain(status), buffer))
            }
        }
    }
}

impl Endpoint {
    /// Sends a message, and returns when `data` is no longer needed. Messages to one peer match in their order.
    ///
    /// A long message waits for its receive, so two peers must not both send with this before they receive.
    #[inline(always)]
    pub fn send(&self, tag: u64, data: &[u8]) -> Result<()> {
        if self.raw().send_short(tag, data) { Ok(()) } else { self.send_borrowed(tag, data, SendMode::Standard) }
    }

    /// Sends a message, and returns when a receive has matched it.
    pub fn send_sync(&self, tag: u64, data: &[u8]) -> Result<()> {
        self.send_borrowed(tag, data, SendMode::Synchronous)
    }

    /// Like [`Endpoint::send`], without blocking.
    #[inline(always)]
    pub fn start_send<B: Gather>(&self, tag: u64, buffer: B) -> Sending<B> {
        if buffer.whole().is_some_and(|data| self.raw().send_short(tag, data)) {
            Sending::ended(Ok(()), buffer)
        } else {
            self.send_owned(tag, buffer, SendMode::Standard)
        }
    }

    /// Like [`Endpoint::send_sync`], without blocking.
    pub fn start_send_sync<B: Gather>(&self, tag: u64, buffer: B) -> Sending<B> {
        self.send_owned(tag, buffer, SendMode::Synchronous)
    }

    #[inline(never)]
    fn send_borrowed(&self, tag: u64, data: &[u8], mode: SendMode) -> Result<()> {
        // SAFETY: `complete` outlasts the request, and `data` is borrowed for longer.
        let post = |request| unsafe { self.raw().send(tag, Source::Bytes(data.into()), mode, request) };
        self.explain(self.worker().complete(post).0)
    }

    #[inline(never)]
    fn send_owned<B: Gather>(&self, tag: u64, buffer: B, mode: SendMode) -> Sending<B> {
        // SAFETY: the promise of `post`.
        Sending::post(self, buffer, |source, request| unsafe { self.raw().send(tag, source, mode, request) })
    }
}
