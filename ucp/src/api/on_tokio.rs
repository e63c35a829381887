//! Drives a worker from a tokio task, which sleeps on the worker's descriptor.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::pin::pin;
use std::task::Poll;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::Worker;
use super::driver::{Driver, Turn};
use crate::{Error, Result, Status};

impl Worker {
    /// Awaits `future`, and meanwhile makes the worker's progress for it and for every other task of this thread.
    /// While nothing happens, tokio sleeps on the worker's descriptor.
    ///
    /// The worker must have been made with [`Waiting::Sleep`](crate::Waiting::Sleep). Its futures are not `Send`, so
    /// spawn them on a `LocalSet`. Like all of tokio's I/O, this panics outside a runtime that has I/O enabled.
    ///
    /// ```
    /// # use rucx_ucp::{Context, Settings, Status, Waiting, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// let worker = Worker::with_waiting(&Context::new(settings)?, Waiting::Sleep)?;
    /// let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    /// let (result, _buffer) = runtime.block_on(worker.on_tokio(async {
    ///     let mut receiving = worker.start_receive(7, vec![0; 64]);
    ///     match tokio::time::timeout(std::time::Duration::from_millis(1), &mut receiving).await {
    ///         Ok(outcome) => outcome,
    ///         Err(_) => receiving.cancel().await,
    ///     }
    /// }))?;
    /// assert_eq!(result.unwrap_err().status, Status::CANCELED);
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub async fn on_tokio<F: Future>(&self, future: F) -> Result<F::Output> {
        let alarm = self.waker()?;
        // SAFETY: the descriptor is borrowed from `alarm`, which keeps it open.
        let registered = unsafe { AsyncFd::register_with_interest(alarm.descriptor(), Interest::READABLE) };
        let descriptor = registered.map_err(io::Error::from).map_err(|cause| {
            if cause.kind() == ErrorKind::AlreadyExists {
                Error::new(Status::BUSY, "on_tokio is running for this worker already; one call serves all its tasks")
            } else {
                Error::os("watch a worker from tokio", cause)
            }
        })?;
        let (driver, mut future) = (Driver::new(self), pin!(future));
        poll_fn(|context| {
            self.tasks().park(None);
            match driver.turn(future.as_mut(), context.waker(), || false) {
                Turn::Done(output) => return Poll::Ready(Ok(output)),
                Turn::Busy => {}
                Turn::Idle => {
                    while let Poll::Ready(ready) = descriptor.poll_read_ready(context) {
                        ready.map_err(|cause| Error::os("sleep on a worker in tokio", cause))?.clear_ready();
                    }
                    // Tokio reports only changes, and input that has not been read yet is none.
                    if driver.arm() && !is_readable(descriptor.get_ref()) {
                        self.tasks().park(Some(context.waker().clone()));
                        return Poll::Pending;
                    }
                }
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await
    }
}

fn is_readable(descriptor: &impl AsFd) -> bool {
    rustix::event::poll(&mut [PollFd::new(descriptor, PollFlags::IN)], Some(&Timespec::default())) != Ok(0)
}
