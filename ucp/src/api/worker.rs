//! A worker's life and progress.

use std::any::Any;
use std::fmt;
use std::rc::{Rc, Weak};

use super::detached::Detached;
use super::tasks::Tasks;
use super::{Waiting, WorkerWaker};
use crate::raw::{self, Request, RequestLayout, Threads};
use crate::{Context, Reach, Result};

/// Sends and receives for one thread. Clones are cheap handles to the same worker.
///
/// Endpoints and operations keep their worker alive. When the last handle goes, its connections close, and sends that
/// have not completed are lost.
///
/// Unlike a [shared one](crate::shared), it stays on the thread that made it:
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
    tasks: Tasks,
    alarm: Option<WorkerWaker>,
    context: Context,
}

/// What a worker's own handlers hold, or it would never be freed.
pub(super) struct WeakWorker(Weak<Shared>);

impl Worker {
    /// A worker with a new address, which waits by polling.
    pub fn new(context: &Context) -> Result<Self> {
        Self::with_waiting(context, Waiting::Poll)
    }

    /// A worker with a new address.
    pub fn with_waiting(context: &Context, waiting: Waiting) -> Result<Self> {
        // A request's client area takes the word that an atomic fetches.
        let layout = RequestLayout { size: size_of::<u64>(), ..RequestLayout::default() };
        let may_sleep = waiting == Waiting::Sleep;
        let raw = raw::Worker::new(context, raw::Options { threads: Threads::OneAtATime, may_sleep, layout })?;
        let alarm = may_sleep.then(|| raw.alarm().cloned().map(WorkerWaker)).transpose()?;
        let (detached, tasks) = (Detached::default(), Tasks::default());
        Ok(Self(Rc::new(Shared { raw, detached, tasks, alarm, context: context.clone() })))
    }

    /// What a peer passes to [`Worker::connect`]. It holds a secret: whoever has it may connect.
    pub fn address(&self) -> Vec<u8> {
        self.raw().address(Reach::All)
    }

    /// Moves operations on and runs handlers, without blocking. Returns whether anything happened.
    #[inline(always)]
    pub fn progress(&self) -> bool {
        let count = self.raw().progress();
        if count > 0 {
            self.tasks().stirred.set(true);
        }
        if !self.0.detached.is_empty() {
            self.free_detached();
        }
        count > 0
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> &raw::Worker {
        self.tasks().note_use();
        &self.0.raw
    }

    #[inline(always)]
    pub(super) fn tasks(&self) -> &Tasks {
        &self.0.tasks
    }

    pub(super) fn alarm(&self) -> Option<&WorkerWaker> {
        self.0.alarm.as_ref()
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
