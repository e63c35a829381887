//! Filling a buffer from one peer.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::operation::{CONSUMED, Operation};
use super::{Endpoint, Scatter};
use crate::raw::{Request, Sink, TagInfo};
use crate::{Result, Status};

/// A get or a stream receive that owns its buffer. Await it, or [`wait`](Self::wait).
///
/// Dropping it cancels a stream receive that has got nothing yet. Any other goes on, and the worker discards the
/// buffer afterwards.
/// The buffer cannot be read meanwhile:
///
/// ```compile_fail,E0382
/// fn peep(key: &rucx_ucp::RemoteKey, room: Vec<u8>) -> u8 {
///     let reading = key.start_get(0, room);
///     room[0]
/// }
/// ```
#[must_use = "dropping it discards what it reads"]
pub struct Reading<B: 'static>(State<B>);

enum State<B: 'static> {
    Refused(Option<(Result<usize>, B)>),
    Posted(Operation<B>, Origin),
}

struct Origin {
    endpoint: Endpoint,
    /// Known beforehand for a get, whose request need not report it.
    len: Option<usize>,
}

impl Origin {
    #[inline(always)]
    fn outcome<B>(&self, (status, info, buffer): (Status, TagInfo, B)) -> (Result<usize>, B) {
        (self.endpoint.explain(status).map(|()| self.len.unwrap_or(info.len)), buffer)
    }
}

impl<B: Scatter> Reading<B> {
    pub(super) fn refused(error: crate::Error, buffer: B) -> Self {
        Self(State::Refused(Some((Err(error), buffer))))
    }

    /// `post` starts a read on `endpoint`. Its sink is left to it until the request completes.
    #[inline(always)]
    pub(super) fn post(
        endpoint: &Endpoint,
        buffer: B,
        len: Option<usize>,
        post: impl FnOnce(Sink, Request) -> Status,
    ) -> Self {
        let operation = Operation::start_filling(endpoint.worker(), buffer, post);
        Self(State::Posted(operation, Origin { endpoint: endpoint.clone(), len }))
    }

    /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        match &self.0 {
            State::Refused(_) => true,
            State::Posted(operation, _) => operation.is_done(),
        }
    }

    /// Makes progress until it has ended. Gives the number of bytes read, and the buffer, with those at its start.
    #[inline(always)]
    pub fn wait(self) -> (Result<usize>, B) {
        match self.0 {
            State::Refused(outcome) => outcome.expect(CONSUMED),
            State::Posted(operation, origin) => origin.outcome(operation.wait()),
        }
    }
}

/// The bytes of a buffer stay in place when it moves.
impl<B> Unpin for Reading<B> {}

impl<B: Scatter> Future for Reading<B> {
    type Output = (Result<usize>, B);

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match &mut self.0 {
            State::Refused(outcome) => Poll::Ready(outcome.take().expect(CONSUMED)),
            State::Posted(operation, origin) => operation.poll(context).map(|ended| origin.outcome(ended)),
        }
    }
}
