//! Waiting for earlier operations, and ordering later ones after them.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::operation::Operation;
use super::{Endpoint, Worker};
use crate::{Error, Result, Status};

/// A flush that is under way. Await it, or [`wait`](Self::wait).
#[must_use = "only its result tells that the flush has ended"]
pub struct Flushing {
    operation: Operation<()>,
    /// `None` for a whole worker.
    endpoint: Option<Endpoint>,
}

impl Flushing {
    /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
    pub fn is_done(&self) -> bool {
        self.operation.is_done()
    }

    /// Makes progress until the flush has ended.
    #[inline]
    pub fn wait(self) -> Result<()> {
        flushed(self.operation.wait().0, self.endpoint.as_ref())
    }
}

impl Future for Flushing {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        self.operation.poll(context).map(|(status, ..)| flushed(status, self.endpoint.as_ref()))
    }
}

#[inline]
fn flushed(status: Status, endpoint: Option<&Endpoint>) -> Result<()> {
    match endpoint {
        Some(endpoint) => endpoint.explain(status),
        None => status.into_result().map_err(|status| {
            Error::new(status, format!("cannot flush the worker: {status}; flush each endpoint to learn which failed"))
        }),
    }
}

impl Worker {
    /// Waits until earlier puts and atomics have taken effect, and all that was sent is out of this process's hands,
    /// but for payloads that wait for a receive.
    pub fn flush(&self) -> Result<()> {
        self.start_flush().wait()
    }

    /// Like [`Worker::flush`], without blocking.
    pub fn start_flush(&self) -> Flushing {
        Flushing { operation: Operation::start(self, (), |(), request| self.raw().flush(request)), endpoint: None }
    }

    /// Has later puts and atomics take effect after earlier ones to the same peer, without waiting for those.
    pub fn fence(&self) {
        self.raw().fence();
    }
}

impl Endpoint {
    /// Like [`Worker::flush`], for this peer. It fails if the peer has refused an access, or if something sent to it
    /// may have been lost.
    #[inline]
    pub fn flush(&self) -> Result<()> {
        self.start_flush().wait()
    }

    /// Like [`Endpoint::flush`], without blocking.
    #[inline]
    pub fn start_flush(&self) -> Flushing {
        let operation = Operation::start(self.worker(), (), |(), request| self.raw().flush(request));
        Flushing { operation, endpoint: Some(self.clone()) }
    }
}
