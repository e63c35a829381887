//! What a thread does while its worker has nothing to do.

use std::sync::Arc;

use super::Worker;
use crate::raw::Alarm;
use crate::{Error, Result, Status};

/// Empty progress calls after which a waiting thread sleeps, or offers its processor, which the peer may need.
pub(super) const PATIENCE: u32 = 256;

/// How a worker's blocking calls and [`Worker::block_on`] wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Waiting {
    /// They poll, and yield the processor now and then. This has the lowest latency.
    #[default]
    Poll,
    /// They poll for some microseconds, then sleep. Each message that comes by shared memory costs a little more.
    Sleep,
}

/// Ends a worker's sleep, from any thread. It may outlive the worker.
///
/// ```
/// # use rucx_ucp::{Context, Settings, Waiting, Worker};
/// use std::sync::atomic::{AtomicBool, Ordering};
/// # let mut settings = Settings::default();
/// # settings.set("TLS", "sm,self")?;
/// let worker = Worker::with_waiting(&Context::new(settings)?, Waiting::Sleep)?;
/// let (waker, stop) = (worker.waker()?, AtomicBool::new(false));
/// std::thread::scope(|scope| {
///     scope.spawn(|| {
///         stop.store(true, Ordering::Release);
///         waker.wake();
///     });
///     worker.progress_until(|| stop.load(Ordering::Acquire));
/// });
/// # Ok::<(), rucx_ucp::Error>(())
/// ```
#[derive(Clone)]
pub struct WorkerWaker(pub(super) Arc<Alarm>);

impl WorkerWaker {
    /// Wakes the worker's thread, or else keeps it from its next sleep.
    pub fn wake(&self) {
        self.0.signal();
    }

    /// Callers look again afterwards, so a failure only makes them poll.
    pub(super) fn wait(&self) {
        _ = self.0.wait();
    }

    #[cfg(feature = "tokio")]
    pub(super) fn descriptor(&self) -> std::os::fd::BorrowedFd<'_> {
        std::os::fd::AsFd::as_fd(&*self.0)
    }
}

impl Worker {
    /// Makes progress until `condition` holds, and [waits](Waiting) while nothing happens.
    ///
    /// Whoever else makes the condition true must [wake](Worker::waker) a worker that sleeps. A put does not.
    #[inline]
    pub fn progress_until(&self, mut condition: impl FnMut() -> bool) {
        let mut idle = 0;
        while !condition() {
            idle = if self.progress() { 0 } else { idle + 1 };
            if idle == PATIENCE {
                idle = 0;
                if self.rest_unless(&mut condition) {
                    return;
                }
            }
        }
    }

    /// Returns whether `condition` has come true instead.
    #[inline(always)]
    fn rest_unless(&self, condition: &mut impl FnMut() -> bool) -> bool {
        let Some(alarm) = self.alarm() else {
            std::thread::yield_now();
            return false;
        };
        // The last progress call may have ended an operation, and what ends one later sets the alarm off.
        let holds = condition();
        if !holds && self.arm() {
            alarm.wait();
        }
        holds
    }

    /// Sleeps until there may be work for [`Worker::progress`], or the worker is [woken](Worker::waker).
    pub fn sleep(&self) -> Result<()> {
        let alarm = self.waker()?;
        if self.arm() {
            alarm.0.wait().map_err(|cause| Error::os("sleep on a worker", cause))?;
        }
        Ok(())
    }

    /// What other threads end this worker's sleep with.
    pub fn waker(&self) -> Result<WorkerWaker> {
        self.alarm()
            .cloned()
            .ok_or_else(|| Error::new(Status::INVALID_PARAM, "this worker cannot sleep; make it with Waiting::Sleep"))
    }

    /// Returns whether the thread may sleep on the alarm.
    pub(super) fn arm(&self) -> bool {
        let is_quiet = self.raw().arm();
        self.tasks().stirred.update(|stirred| stirred || !is_quiet);
        is_quiet
    }
}
