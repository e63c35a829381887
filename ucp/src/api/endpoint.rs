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
        let shared = Rc::new(Shared { raw, closes: true, worker: self.clone() });
        shared.raw.user_data.set(Rc::as_ptr(&shared).cast_mut().cast());
        shared.raw.handle_errors(None);
        Ok(Endpoint(shared))
    }
}

impl Endpoint {
    /// A handle to the endpoint that `worker` has just given to a handler.
    pub(super) fn for_reply(worker: &Worker, raw: Rc<raw::Endpoint>) -> Self {
        let shared = raw.user_data.get().cast_const().cast::<Shared>();
        if shared.is_null() {
            if !raw.handles_errors() {
                raw.handle_errors(None);
            }
            return Self(Rc::new(Shared { raw, closes: false, worker: worker.clone() }));
        }
        // SAFETY: the pointer is that of a live `Rc`, as `into_raw` would give it: `connect` sets it and `Drop` clears it.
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

    /// Like [`Worker::flush`], for this peer. It fails if something sent to the peer may have been lost.
    pub fn flush(&self) -> Result<()> {
        self.explain(self.worker().block_on(|request| self.raw().flush(request)).0)
    }

    /// Flushes and drops this handle, for those who want to know whether anything was lost.
    pub fn close(self) -> Result<()> {
        self.flush()
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> &raw::Endpoint {
        &self.0.raw
    }

    /// The result of an operation on this endpoint.
    #[inline(always)]
    pub(super) fn explain(&self, status: Status) -> Result<()> {
        if status.is_error() { Err(self.error(status)) } else { Ok(()) }
    }

    #[cold]
    fn error(&self, status: Status) -> Error {
        self.failure().unwrap_or_else(|| Error::new(status, format!("cannot send to {}: {status}", self.raw().peer())))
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
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint(to {} over {})", self.raw().peer(), self.transport())
    }
}
