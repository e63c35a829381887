//! Runs a future together with the worker that it waits on.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use super::wait::PATIENCE;
use super::{Worker, WorkerWaker};
use crate::raw::Request;

/// What the async thread does for a worker is announced only by its alarm. So a driver that does not sleep has its
/// tasks look for themselves now and then.
const TURNS_PER_LOOK: u32 = 64;

/// While it exists, it makes the worker's progress, and wakes the worker's tasks.
pub(super) struct Driver<'a> {
    worker: &'a Worker,
    /// That of the driver which this one runs inside.
    outer_root: Option<*const ()>,
    turns: Cell<u32>,
}

pub(super) enum Turn<T> {
    Done(T),
    Busy,
    Idle,
}

impl<'a> Driver<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        worker.tasks().drivers.update(|count| count + 1);
        Self { worker, outer_root: worker.tasks().root.get(), turns: Cell::new(0) }
    }

    /// Polls `root` and makes progress for a moment, or until another task can go on, or `is_woken`.
    #[inline(always)]
    pub fn turn<F: Future>(
        &self,
        mut root: Pin<&mut F>,
        waker: &Waker,
        is_woken: impl Fn() -> bool,
    ) -> Turn<F::Output> {
        let (tasks, mut context) = (self.worker.tasks(), Context::from_waker(waker));
        let mut turn = Turn::Idle;
        self.turns.update(|turns| (turns + 1) % TURNS_PER_LOOK);
        tasks.stirred.update(|stirred| stirred || self.turns.get() == 0);
        tasks.root_is_due.set(true);
        for _ in 0..PATIENCE {
            if tasks.root_is_due.take() {
                let outer = tasks.root.replace(Some(waker.data()));
                let polled = root.as_mut().poll(&mut context);
                tasks.root.set(outer);
                if let Poll::Ready(output) = polled {
                    return Turn::Done(output);
                }
            }
            if self.worker.progress() {
                turn = Turn::Busy;
            }
            if tasks.wake_ready() || is_woken() {
                return Turn::Busy;
            }
        }
        if tasks.root_is_due.get() { Turn::Busy } else { turn }
    }

    /// Returns whether nothing can go on until the alarm goes off.
    pub fn arm(&self) -> bool {
        let tasks = self.worker.tasks();
        self.worker.arm() && !tasks.wake_ready() && !tasks.root_is_due.get()
    }
}

impl Drop for Driver<'_> {
    /// The tasks that are left must find another driver, or poll for themselves.
    fn drop(&mut self) {
        let tasks = self.worker.tasks();
        tasks.drivers.update(|count| count - 1);
        tasks.root.set(self.outer_root);
        tasks.root_is_due.set(true);
        tasks.wake_all();
    }
}

const AWAKE: u8 = 0;
const WOKEN: u8 = 1;
const ASLEEP: u8 = 2;

/// The waker of [`Worker::block_on`]. It makes a system call only to end a sleep.
struct Sleeper {
    state: AtomicU8,
    alarm: Option<WorkerWaker>,
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.swap(WOKEN, AcqRel) == ASLEEP {
            self.alarm.as_ref().inspect(|alarm| alarm.wake());
        }
    }
}

impl Worker {
    /// Runs `future` to its end on this thread, with no runtime, and [waits](crate::Waiting) as the worker does.
    ///
    /// ```
    /// # use rucx_ucp::{Context, Settings, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let worker = Worker::new(&Context::new(settings)?)?;
    /// # let endpoint = worker.connect(&worker.address())?;
    /// let (result, buffer) = worker.block_on(async {
    ///     let receiving = worker.start_receive(7, vec![0; 64]);
    ///     endpoint.start_send(7, "hello").await.0.unwrap();
    ///     receiving.await
    /// });
    /// assert_eq!(&buffer[..result?.len], b"hello");
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let sleeper = Arc::new(Sleeper { state: AtomicU8::new(AWAKE), alarm: self.alarm().cloned() });
        let (waker, driver, mut future) = (Waker::from(Arc::clone(&sleeper)), Driver::new(self), pin!(future));
        loop {
            sleeper.state.swap(AWAKE, AcqRel);
            match (driver.turn(future.as_mut(), &waker, || sleeper.state.load(Relaxed) == WOKEN), &sleeper.alarm) {
                (Turn::Done(output), _) => return output,
                (Turn::Busy, _) => {}
                (Turn::Idle, None) => std::thread::yield_now(),
                (Turn::Idle, Some(alarm)) => {
                    if driver.arm() && sleeper.state.compare_exchange(AWAKE, ASLEEP, AcqRel, Acquire).is_ok() {
                        alarm.wait();
                    }
                }
            }
        }
    }

    /// The async form of [`Worker::progress_until`]. `condition` is tried whenever progress has done something, and
    /// after a [`WorkerWaker::wake`].
    pub async fn until(&self, mut condition: impl FnMut() -> bool) {
        self.until_some(|| condition().then_some(())).await;
    }

    pub(super) async fn until_some<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> T {
        poll_fn(|context| attempt().map_or_else(|| self.pend(None, context), Poll::Ready)).await
    }

    /// Has the task polled again once `request` has ended or, without one, once anything has happened.
    #[inline]
    pub(super) fn pend<T>(&self, request: Option<Request>, context: &Context<'_>) -> Poll<T> {
        if self.tasks().drivers.get() > 0 {
            self.tasks().wait_for(request, context.waker());
        } else {
            self.progress();
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
