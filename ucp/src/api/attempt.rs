//! An operation that fetches from one peer, unless its arguments were refused before it needed a request.

use std::task::{Context, Poll};

use super::Endpoint;
use super::operation::{CONSUMED, Operation};
use crate::raw::Request;
use crate::{Error, Result};

pub(super) enum Attempt<B: 'static> {
    /// Taken only when it is consumed.
    Refused(Option<(Error, B)>),
    Posted(Operation<B>, Endpoint),
}

impl<B> Attempt<B> {
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        match self {
            Self::Refused(_) => true,
            Self::Posted(operation, _) => operation.is_done(),
        }
    }

    /// `value` is given the request only if that has succeeded, and before it is recycled.
    #[inline(always)]
    pub fn wait<T>(self, value: impl FnOnce(Request) -> T) -> (Result<T>, B) {
        match self {
            Self::Refused(refusal) => failure(refusal),
            Self::Posted(operation, endpoint) => {
                let status = endpoint.worker().await_request(operation.request());
                (endpoint.explain(status).map(|()| value(operation.request())), operation.wait().2)
            }
        }
    }

    /// The async form of [`Attempt::wait`].
    #[inline(always)]
    pub fn poll<T>(&mut self, context: &Context<'_>, value: impl FnOnce(Request) -> T) -> Poll<(Result<T>, B)> {
        match self {
            Self::Refused(refusal) => Poll::Ready(failure(refusal.take())),
            Self::Posted(operation, endpoint) => operation
                .poll(context)
                .map(|(status, _, buffer)| (endpoint.explain(status).map(|()| value(operation.request())), buffer)),
        }
    }
}

/// The bytes of a buffer stay in place when it moves.
impl<B> Unpin for Attempt<B> {}

fn failure<T, B>(refusal: Option<(Error, B)>) -> (Result<T>, B) {
    let (error, buffer) = refusal.expect(CONSUMED);
    (Err(error), buffer)
}
