//! An endpoint's life. A raw endpoint that the user made is closed by its last handle, and points back to what the
//! handles share, so that one given to a handler for replies counts among them.

use std::fmt;
use std::rc::Rc;

use super::Worker;
use super::operation::note_result;
use crate::raw::{self, Address};
use crate::{Error, Result, Status};

/// The way to one peer. Clones are cheap handles to the same endpoint.
///
/// Dropping the last one closes it without waiting. Sends that have started go on while the worker lives.
#[derive(Clone)]
pub struct Endpoint(Rc<Shared>);

struct Shared {
    raw: Rc<raw::Endpoint>,
    /// `false` for the one that the worker keeps for replies to a peer.
    closes: bool,
    worker: Worker,
}

impl Worker {
    /// An endpoint to the worker whose [`address`](Worker::address) this is, which may be this worker.
    ///
    /// It can be used at once, and connects meanwhile. Only a side that sends needs one.
    pub fn connect(&self, address: &[u8]) -> Result<Endpoint> {
        // SAFETY: the endpoint holds the worker, which the `Rc` keeps in place, and only its `Drop` closes it.
        let raw = unsafe { self.raw().connect(Address::unpack(address)?) }?;
        Ok(Endpoint::new(self, raw))
    }
}

impl Endpoint {
    /// The first handle to an endpoint that `worker` has just made.
    pub(super) fn new(worker: &Worker, raw: Rc<raw::Endpoint>) -> Self {
        let shared = Rc::new(Shared { raw, closes: true, worker: worker.clone() });
        shared.raw.user_data.set(Rc::as_ptr(&shared).cast_mut().cast());
        shared.raw.handle_errors(None);
        Self(shared)
    }

    /// A handle to the endpoint that `worker` has just given to a handler.
    pub(super) fn for_reply(worker: &Worker, raw: Rc<raw::Endpoint>) -> Self {
        let shared = raw.user_data.get().cast_const().cast::<Shared>();
        if shared.is_null() {
            if !raw.handles_errors() {
                raw.handle_errors(None);
            }
            return Self(Rc::new(Shared { raw, closes: false, worker: worker.clone() }));
        }
        // SAFETY: the pointer is that of a live `Rc`, as `into_raw` would give it: `new` sets it and `Drop` clears it.
        unsafe {
            Rc::increment_strong_count(shared);
            Self(Rc::from_raw(shared))
        }
    }

    /// The worker that it belongs to.
    #[inline(always)]
    pub fn worker(&self) -> &Worker {
        &self.0.worker
    }

    /// `self`, `shm` or `tcp`: what carries the data or, before any has arrived, what is being tried.
    pub fn transport(&self) -> &'static str {
        self.worker().context().resources()[self.raw().resource()].transport
    }

    /// Why the peer can no longer be reached, once progress has found that out. What it sent before is still there.
    pub fn failure(&self) -> Option<Error> {
        self.raw().failure()
    }

    /// Waits for the [failure](Endpoint::failure).
    pub async fn failed(&self) -> Error {
        self.worker().until_some(|| self.failure()).await
    }

    /// Flushes and drops this handle, for those who want to know whether anything was lost.
    pub fn close(self) -> Result<()> {
        self.flush()
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> &raw::Endpoint {
        self.worker().tasks().note_use();
        &self.0.raw
    }

    /// The result of an operation on this endpoint.
    #[inline(always)]
    pub(super) fn explain(&self, status: Status) -> Result<()> {
        if status.is_error() { Err(self.error(status)) } else { Ok(()) }
    }

    #[cold]
    fn error(&self, status: Status) -> Error {
        if status == Status::INVALID_ADDR {
            let message = format!(
                "the peer {} refused an access to its memory; it must keep a region until its peers have flushed",
                self.raw().peer()
            );
            return Error::new(status, message);
        }
        self.failure().unwrap_or_else(|| {
            Error::new(status, format!("an operation on the peer {} failed: {status}", self.raw().peer()))
        })
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.closes {
            self.raw.user_data.set(std::ptr::null_mut());
            let request = self.worker.new_request();
            note_result(request, Rc::clone(&self.raw).close(request));
            // SAFETY: the request is this worker's, and is not used again.
            unsafe { self.worker.raw().free(request, false) };
        } else {
            self.raw.let_go();
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint(to {} over {})", self.raw().peer(), self.transport())
    }
}
