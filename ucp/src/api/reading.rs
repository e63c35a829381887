//! Filling a buffer from one peer.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::attempt::Attempt;
use super::operation::Operation;
use super::{Endpoint, Scatter};
use crate::raw::{Request, Sink};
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
pub struct Reading<B: 'static> {
    attempt: Attempt<B>,
    /// Known beforehand for a get, whose request need not report it.
    len: Option<usize>,
}

#[inline(always)]
fn bytes_read(len: Option<usize>) -> impl FnOnce(Request) -> usize {
    move |request| len.unwrap_or(request.info().len)
}

impl<B: Scatter> Reading<B> {
    pub(super) fn refused(error: crate::Error, buffer: B) -> Self {
        Self { attempt: Attempt::Refused(Some((error, buffer))), len: None }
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
        Self { attempt: Attempt::Posted(operation, endpoint.clone()), len }
    }

    /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.attempt.is_done()
    }

    /// Makes progress until it has ended. Gives the number of bytes read, and the buffer, with those at its start.
    #[inline(always)]
    pub fn wait(self) -> (Result<usize>, B) {
        self.attempt.wait(bytes_read(self.len))
    }
}

impl<B: Scatter> Future for Reading<B> {
    type Output = (Result<usize>, B);

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { attempt, len } = self.get_mut();
        attempt.poll(context, bytes_read(*len))
    }
}
