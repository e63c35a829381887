//! A worker's life and progress.

use std::any::Any;
use std::fmt;
use std::rc::{Rc, Weak};

use super::detached::Detached;
use crate::raw::{self, Request, RequestLayout, Threads};
use crate::{Context, Error, Reach, Result};

/// Empty progress calls after which a waiting thread offers its processor, which the peer may need.
const PATIENCE: u32 = 256;

/// Sends and receives for one thread. Clones are cheap handles to the same worker.
///
/// Endpoints and operations keep their worker alive. When the last handle goes, its connections close, and sends that
/// have not completed are lost.
///
/// A worker stays on the thread that made it:
///
/// ```compile_fail,E0277
/// fn hand_over(worker: rucx_ucp::Worker) {
///     std::thread::spawn(move || worker.progress());
/// }
/// ```
#[derive(Clone)]
pub struct Worker(Rc<Shared>);

struct Shared {
    /// Declared first, so that it lets go of the detached buffers before they are freed.
    raw: raw::Worker,
    detached: Detached,
    context: Context,
}

/// What a worker's own handlers hold, or it would never be freed.
pub(super) struct WeakWorker(Weak<Shared>);

impl Worker {
    /// A worker with a new address.
    pub fn new(context: &Context) -> Result<Self> {
        let raw = raw::Worker::new(
            context,
            raw::Options { threads: Threads::OneAtATime, may_sleep: false, layout: RequestLayout::default() },
        )?;
        Ok(Self(Rc::new(Shared { raw, detached: Detached::default(), context: context.clone() })))
    }

    /// What a peer passes to [`Worker::connect`]. It holds a secret: whoever has it may connect.
    pub fn address(&self) -> Vec<u8> {
        self.raw().address(Reach::All)
    }

    /// Moves operations on and runs handlers, without blocking. Returns whether anything happened.
    #[inline(always)]
    pub fn progress(&self) -> bool {
        let count = self.raw().progress();
        if !self.0.detached.is_empty() {
            self.free_detached();
        }
        count > 0
    }

    /// Makes progress until `condition` holds, and offers the processor to others while nothing happens.
    #[inline]
    pub fn progress_until(&self, mut condition: impl FnMut() -> bool) {
        let mut idle = 0;
        while !condition() {
            idle = if self.progress() { 0 } else { idle + 1 };
            if idle == PATIENCE {
                idle = 0;
                std::thread::yield_now();
            }
        }
    }

    /// Waits until all that was sent is out of this process's hands, but for payloads that wait for a receive.
    pub fn flush(&self) -> Result<()> {
        let (status, _) = self.block_on(|request| self.raw().flush(request));
        status.into_result().map_err(|status| {
            Error::new(status, format!("cannot flush the worker: {status}; Endpoint::failure tells which peer is lost"))
        })
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> &raw::Worker {
        &self.0.raw
    }

    pub(super) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(super) fn downgrade(&self) -> WeakWorker {
        WeakWorker(Rc::downgrade(&self.0))
    }

    /// Whoever keeps the request keeps a handle to the worker too, or detaches it.
    #[inline(always)]
    pub(super) fn new_request(&self) -> Request {
        // SAFETY: the `Rc` keeps the worker in place, and alive as said above.
        unsafe { self.raw().new_request() }.expect("no memory is left for a request")
    }

    /// Takes over one of this worker's requests, and keeps `buffer` until it has ended.
    pub(super) fn detach(&self, request: Request, buffer: Box<dyn Any>) {
        self.0.detached.keep(request, buffer);
        self.free_detached();
    }

    fn free_detached(&self) {
        // SAFETY: only `detach` adds requests.
        unsafe { self.0.detached.free_ended(self.raw()) };
    }
}

impl WeakWorker {
    pub fn upgrade(&self) -> Option<Worker> {
        self.0.upgrade().map(Worker)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Worker({})", self.raw().identity())
    }
}
