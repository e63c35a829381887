//! A worker as its owner sees it: the lock, the pool of requests, and the only place where callbacks run.
//!
//! - No callback runs while the engine is entered, so any callback may use the worker.
//! - The async thread borrows the engine, and never touches the rest.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rucx_ucs::biased_lock::BiasedLock;
use rucx_ucs::cushion;
use rucx_ucs::fork::Process;
use rucx_ucs::lend::Entered;
use rucx_ucs::pool::SlotPool;
use rucx_uct::{Alarm, Identity};
use rustix::io::Errno;

use super::active::Handlers;
use super::listener::Listeners;
use super::{Endpoint, Request, RequestLayout};
use crate::census::Census;
use crate::engine::{Engine, Event, Shared};
use crate::{Context, Error, Reach, Result, Status};

/// Empty progress calls after which a waiting thread offers its processor, which the peer may need.
const PATIENCE: u32 = 256;

/// Who may use a worker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    /// Any thread, if the program sees to it that only one does at a time.
    OneAtATime,
    /// Any threads, through [`Worker::serialized`].
    Many,
}

/// What a worker is made for.
#[derive(Clone, Copy)]
pub struct Options {
    /// Who may use it.
    pub threads: Threads,
    /// Whether it has an [alarm](Worker::alarm). That adds a step to each message that comes by shared memory.
    pub may_sleep: bool,
    /// Of its pooled requests.
    pub layout: RequestLayout,
}

/// Makes progress on its own endpoints and operations.
pub struct Worker {
    /// Never dropped in a forked child, where that would close the parent's connections.
    shared: ManuallyDrop<Arc<Shared>>,
    /// Likewise.
    census: Option<ManuallyDrop<Arc<Census>>>,
    lock: Option<BiasedLock>,
    pool: SlotPool,
    layout: RequestLayout,
    pub(super) handlers: RefCell<Handlers>,
    pub(super) listeners: RefCell<Listeners>,
    /// The endpoints that were abandoned last and closed last, whose callers may still have their addresses.
    pub(super) closed: [RefCell<VecDeque<Rc<Endpoint>>>; 2],
    pub(super) alarm: Option<Arc<Alarm>>,
    /// Counts posted one-sided operations. After one, mapped memory may not be accessed until the engine has been asked.
    pub(super) unsettlings: AtomicU64,
    process: Process,
}

impl Worker {
    /// A worker with a new address.
    pub fn new(context: &Context, Options { threads, may_sleep, layout }: Options) -> Result<Self> {
        let pool = layout.size.checked_add(Request::SIZE).and_then(SlotPool::new).ok_or_else(|| {
            Error::new(Status::INVALID_PARAM, format!("a request_size of {} bytes is too large", layout.size))
        })?;
        let mut worker = Self {
            shared: ManuallyDrop::new(Shared::start(context, may_sleep)?),
            census: None,
            closed: Default::default(),
            alarm: None,
            listeners: RefCell::default(),
            lock: (threads == Threads::Many).then(BiasedLock::default),
            pool,
            layout,
            handlers: RefCell::default(),
            unsettlings: 1.into(),
            process: Process::current(),
        };
        let alarm = may_sleep.then(|| worker.engine().node.new_alarm()).transpose()?;
        worker.alarm = alarm.map(Arc::new);
        worker.census = Some(ManuallyDrop::new(Census::join(&worker.shared)?));
        worker.admit()?;
        Ok(worker)
    }

    /// Fails if memory is too short for anything new.
    pub(super) fn admit(&self) -> Result<()> {
        self.engine().core.admit().map_err(|_| Error::os("make a worker or an endpoint", Errno::NOMEM))
    }

    /// Runs `work` while no other thread uses the worker. With [`Threads::Many`], every use must be inside this.
    #[inline(always)]
    pub fn serialized<R>(&self, work: impl FnOnce() -> R) -> R {
        #[inline(never)]
        fn locked<R>(lock: &BiasedLock, work: impl FnOnce() -> R) -> R {
            lock.with(work)
        }
        match &self.lock {
            None => work(),
            Some(lock) => locked(lock, work),
        }
    }

    /// Whether [`Worker::serialized`] does anything.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.lock.is_some()
    }

    /// How messages name this worker.
    pub fn identity(&self) -> Identity {
        *self.engine().node.address().identity()
    }

    #[inline(always)]
    pub(super) fn engine(&self) -> Entered<'_, Engine> {
        // SAFETY: a worker is not `Sync`, and whoever shares one anyway promises to use `serialized`.
        unsafe { self.shared.engine.enter() }
    }

    /// The engine, if it can be had without a lock or a wait.
    #[inline(always)]
    pub(super) fn engine_at_once(&self) -> Option<Entered<'_, Engine>> {
        // SAFETY: a worker that needs no lock is used by one thread at a time.
        if self.is_shared() { None } else { unsafe { self.shared.engine.try_enter() } }
    }

    /// A request from the pool, if that need not grow.
    #[inline(always)]
    pub(super) fn spare_request(&self) -> Option<Request> {
        // SAFETY: `grow_pool` made each slot a request, and a free one has no operation.
        self.pool.take().map(|slot| unsafe { Request::reuse(slot) })
    }

    /// What a peer needs in order to connect. Whoever has it may do so.
    pub fn address(&self, reach: Reach) -> Vec<u8> {
        self.engine().node.address().pack(reach)
    }

    /// A request from the pool, for one operation, or `None` if memory has run out.
    ///
    /// # Safety
    /// The worker does not move from now on, and the request is not used after it has been freed or the worker dropped.
    #[inline(always)]
    pub unsafe fn new_request(&self) -> Option<Request> {
        self.spare_request().or_else(|| self.grow_pool())
    }

    #[cold]
    fn grow_pool(&self) -> Option<Request> {
        // SAFETY: only `free` releases a request, with this promise.
        self.engine().core.spent.drain(..).for_each(|request| unsafe { self.recycle(request) });
        if let Some(request) = self.spare_request() {
            return Some(request);
        }
        cushion::secure(self.pool.capacity()).ok()?;
        // SAFETY: a slot has room for a header and the client area, which is what `init` expects.
        let grown = self.pool.grow(|slot| unsafe {
            let request = Request::in_slot(slot, self);
            self.layout.init.inspect(|init| init(request.handle()));
        });
        if !grown {
            log::error!("{}", Error::os("allocate requests", Errno::NOMEM));
        }
        self.spare_request()
    }

    /// Gives back a request that has no operation, or whose operation has completed.
    ///
    /// # Safety
    /// It is from this worker's pool, and is not used again.
    #[inline(always)]
    pub unsafe fn recycle(&self, request: Request) {
        // SAFETY: the caller's promise.
        unsafe { self.pool.put(request.slot()) };
    }

    /// Gives back a request, and returns its last status. An operation that is in progress goes on,
    /// with or without its callback.
    ///
    /// # Safety
    /// As for [`Worker::recycle`].
    #[inline(always)]
    pub unsafe fn free(&self, request: Request, keep_callback: bool) -> Status {
        let status = match request.status() {
            Status::IN_PROGRESS => self.release(request, keep_callback),
            status => status,
        };
        if status != Status::IN_PROGRESS {
            // SAFETY: the caller's promise, and the operation has completed.
            unsafe { self.recycle(request) };
        }
        status
    }

    #[inline(never)]
    fn release(&self, request: Request, keep_callback: bool) -> Status {
        let _engine = self.engine();
        let status = request.status();
        if status == Status::IN_PROGRESS {
            request.release(keep_callback);
        }
        status
    }

    /// Makes a request whose operation ended at once look like one that took time: its callback, if it has one,
    /// runs at the next progress.
    pub fn complete_as_if_later(&self, request: Request, status: Status) {
        if request.has_callback() {
            request.rewind();
            self.engine().core.events.push_back(Event::Complete(request, status));
        } else {
            request.publish(status);
        }
    }

    /// Cancels a receive that has not matched or got any of its stream, and runs its callback. Any other request is left alone.
    pub fn cancel(&self, request: Request) {
        let mut engine = self.engine();
        if request.status() == Status::IN_PROGRESS
            && request.is_receive()
            && (engine.core.posted.cancel(request) || engine.cancel_stream_receive(request))
        {
            drop(engine);
            request.accept(super::TagInfo { tag: request.info().tag, len: 0 });
            self.conclude(request, Status::CANCELED);
        }
    }

    /// Completes when earlier one-sided operations have taken effect, and all that was sent is out of this process's
    /// hands. That leaves out the data of sends that are waiting for a receive.
    pub fn flush(&self, request: Request) -> Status {
        self.engine().flush_all(request)
    }

    pub(super) fn progress_without_callbacks(&self) -> usize {
        self.engine().progress(&self.shared.calls)
    }

    /// Moves operations on and runs callbacks. Returns zero if nothing happened.
    #[inline(always)]
    pub fn progress(&self) -> usize {
        let mut engine = self.engine();
        let count = engine.progress(&self.shared.calls);
        let events = engine.core.events.len();
        drop(engine);
        if events > 0 {
            self.dispatch(events);
        }
        count + events
    }

    /// Makes progress until `request` has completed. It serializes each step, and so lets other threads in between.
    #[inline]
    pub fn wait(&self, request: Request) -> Status {
        let mut idle = 0_u32;
        while request.status() == Status::IN_PROGRESS {
            idle = if self.serialized(|| self.progress()) == 0 { idle + 1 } else { 0 };
            if idle == PATIENCE {
                idle = 0;
                std::thread::yield_now();
            }
        }
        request.status()
    }

    /// Events that the callbacks add wait for the next call, so this one ends.
    #[inline(never)]
    fn dispatch(&self, count: usize) {
        for _ in 0..count {
            let mut engine = self.engine();
            let Some(event) = engine.core.events.pop_front() else { return };
            if let Event::ShortActive = event {
                let mut arrival = engine.core.take_short_arrival();
                drop(engine);
                self.run_short_handler(&mut arrival);
                continue;
            }
            drop(engine);
            match event {
                Event::ShortActive => {}
                Event::Complete(request, status) => self.conclude(request, status),
                Event::Retire(source) => drop(source),
                Event::Active(arrival) => self.run_handler(*arrival),
                Event::PartnerClosed(link, number) => self.engine().partner_closed(link, number),
                Event::News(news) => self.hear(*news),
                Event::Failed(link, number) => self.report_failure(link, number),
            }
        }
    }

    #[inline(always)]
    fn conclude(&self, request: Request, status: Status) {
        if request.conclude(status) {
            // SAFETY: only `free` releases a request, with this promise.
            unsafe { self.recycle(request) };
        }
    }
}

impl Drop for Worker {
    /// Operations that are left over are abandoned without their callbacks, and their buffers are not touched again.
    fn drop(&mut self) {
        if !self.process.is_current() {
            return;
        }
        let watch = self.engine().take_watch();
        drop(watch);
        let (left_over, rest) = self.engine().stop();
        drop(rest);
        // SAFETY: this is the last use of the field.
        unsafe { ManuallyDrop::drop(&mut self.shared) };
        drop(self.census.take().map(ManuallyDrop::into_inner));
        for request in left_over.into_iter().filter(|request| request.scatters()) {
            request.finish_scatter(Status::CANCELED);
        }
        if let Some(cleanup) = self.layout.cleanup {
            // SAFETY: `grow_pool` made each slot a request, with the client area that `cleanup` expects.
            self.pool.slots().into_iter().for_each(|slot| unsafe { cleanup(Request::reuse(slot).handle()) });
        }
    }
}
