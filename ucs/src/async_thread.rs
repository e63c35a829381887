//! The one background thread of a process. It watches descriptors and timers for workers.
//!
//! - It exists only while something is watched, and has every signal blocked.
//! - A handler runs under the lock of the table, so it never runs after its [`Watch`] has been dropped.
//! - A forked child starts a thread of its own when it first needs one.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime};

use crate::fork::{PerProcess, Process};
use crate::pool::{Key, Slab};
use crate::{Error, Result};

/// How long after asking a handler is called with [`Cause::Again`].
const AGAIN_AFTER: Duration = Duration::from_millis(1);
const STACK_SIZE: usize = 512 << 10;
/// Marks the event of a timer. No slab has this many places.
const TIMER_BIT: u64 = 1 << 31;
/// No key is zero.
const STOP: u64 = 0;

/// Why a handler is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The descriptor is readable. It is not reported again until [`Watch::rearm`].
    Readable,
    /// The period given to [`Watch::set_period`] has passed.
    Timer,
    /// The handler asked to be called again.
    Again,
}

/// Called on the async thread. Returns whether to be called again in a millisecond.
pub type Handler = Box<dyn FnMut(Cause) -> bool + Send>;

struct Watched {
    handler: Handler,
    timer: Arc<OwnedFd>,
}

struct Shared {
    epoll: OwnedFd,
    stop: OwnedFd,
    watched: Mutex<Slab<Watched>>,
}

struct Thread {
    shared: Arc<Shared>,
    process: Process,
    handle: Option<JoinHandle<()>>,
}

impl Thread {
    fn current() -> Result<Arc<Self>> {
        static CURRENT: PerProcess<Weak<Thread>> = PerProcess::new();
        let mut current = CURRENT.get().lock();
        if let Some(thread) = current.upgrade() {
            return Ok(thread);
        }
        let thread = Arc::new(Self::start().map_err(|cause| Error::os("start the async thread", cause))?);
        *current = Arc::downgrade(&thread);
        Ok(thread)
    }

    fn start() -> std::io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let stop = eventfd(0, EventfdFlags::CLOEXEC)?;
        epoll::add(&epoll, &stop, EventData::new_u64(STOP), EventFlags::IN)?;
        let shared = Arc::new(Shared { epoll, stop, watched: Mutex::default() });
        let builder = std::thread::Builder::new().name("rucx-async".into()).stack_size(STACK_SIZE);
        let theirs = Arc::clone(&shared);
        let handle = with_signals_blocked(|| builder.spawn(move || theirs.run()))?;
        Ok(Self { shared, process: Process::current(), handle: Some(handle) })
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        let handle = self.handle.take();
        if !self.process.is_current() {
            std::mem::forget(handle);
        } else if rustix::io::write(&self.shared.stop, &1_u64.to_ne_bytes()).is_ok() {
            // A panic on the thread has already been printed.
            let _ = handle.map(JoinHandle::join);
        }
    }
}

/// A new thread inherits its creator's mask, so it is never open to a signal that the program meant for its own.
fn with_signals_blocked<R>(work: impl FnOnce() -> R) -> R {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = work();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

impl Shared {
    fn run(&self) {
        let mut again = std::collections::VecDeque::<(Instant, Key)>::new();
        let mut events = [MaybeUninit::uninit(); 16];
        loop {
            let timeout = again.front().map(|(when, _)| timespec(when.saturating_duration_since(Instant::now())));
            let events = match epoll::wait(&self.epoll, &mut events, timeout.as_ref()) {
                Ok((events, _)) => events,
                Err(rustix::io::Errno::INTR) => continue,
                Err(cause) => return log::error!("{}", Error::os("wait for events on the async thread", cause)),
            };
            let now = Instant::now();
            let overdue = again.partition_point(|&(when, _)| when <= now);
            let mut calls: smallvec::SmallVec<[_; 16]> =
                again.drain(..overdue).map(|(_, key)| (key, Cause::Again)).collect();
            for event in events {
                match event.data.u64() {
                    STOP => return,
                    bits if bits & TIMER_BIT != 0 => calls.push((Key::from_bits(bits ^ TIMER_BIT), Cause::Timer)),
                    bits => calls.push((Key::from_bits(bits), Cause::Readable)),
                }
            }
            for (key, cause) in calls {
                if self.call(key, cause) && again.iter().all(|&(_, waiting)| waiting != key) {
                    again.push_back((Instant::now() + AGAIN_AFTER, key));
                }
            }
        }
    }

    fn call(&self, key: Key, cause: Cause) -> bool {
        let mut table = self.watched.lock();
        let Some(watched) = table.get_mut(key) else { return false };
        // A timer that has been set anew since it fired has nothing to read.
        let spurious = cause == Cause::Timer && rustix::io::read(&watched.timer, &mut [0; 8]).is_err();
        !spurious && (watched.handler)(cause)
    }
}

fn timespec(duration: Duration) -> Timespec {
    Timespec { tv_sec: duration.as_secs() as _, tv_nsec: duration.subsec_nanos() as _ }
}

/// A handler on the async thread, with one descriptor and one periodic timer.
pub struct Watch {
    thread: Arc<Thread>,
    key: Key,
    timer: Arc<OwnedFd>,
}

impl Watch {
    const ONCE: EventFlags = EventFlags::IN.union(EventFlags::ONESHOT);

    /// Starts to watch `fd`, which must stay open as long as the result lives.
    pub fn new(fd: BorrowedFd<'_>, handler: Handler) -> Result<Self> {
        Self::for_events(fd, Self::ONCE, handler)
    }

    /// Like [`Watch::new`], but each new input is reported, with no need to rearm.
    pub fn on_each_change(fd: BorrowedFd<'_>, handler: Handler) -> Result<Self> {
        Self::for_events(fd, EventFlags::IN | EventFlags::ET, handler)
    }

    fn for_events(fd: BorrowedFd<'_>, events: EventFlags, handler: Handler) -> Result<Self> {
        let failed = |cause| Error::os("watch a worker from the async thread", cause);
        let thread = Thread::current()?;
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        let timer = Arc::new(timerfd_create(TimerfdClockId::Monotonic, flags).map_err(failed)?);
        let key = thread.shared.watched.lock().insert(Watched { handler, timer: Arc::clone(&timer) });
        let watch = Self { thread, key, timer };
        let epoll = &watch.thread.shared.epoll;
        let timer_event = EventData::new_u64(key.to_bits() | TIMER_BIT);
        epoll::add(epoll, &watch.timer, timer_event, EventFlags::IN).map_err(failed)?;
        epoll::add(epoll, fd, EventData::new_u64(key.to_bits()), events).map_err(failed)?;
        Ok(watch)
    }

    /// Has `fd`, the descriptor given to [`Watch::new`], reported once more.
    pub fn rearm(&self, fd: impl AsFd) {
        note_refusal(epoll::modify(&self.thread.shared.epoll, fd, EventData::new_u64(self.key.to_bits()), Self::ONCE));
    }

    /// Restarts the timer with this period, or stops it.
    pub fn set_period(&self, period: Option<Duration>) {
        let period = timespec(period.unwrap_or_default());
        let setting = Itimerspec { it_interval: period, it_value: period };
        note_refusal(timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &setting).map(drop));
    }
}

/// For a call on our own descriptors, which only a seccomp filter makes fail.
pub fn note_refusal(result: rustix::io::Result<()>) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if let Err(cause) = result
        && !REPORTED.swap(true, Relaxed)
    {
        log::error!("cannot watch for events: {cause}; allow epoll_ctl and timerfd_settime in the seccomp filter");
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // A forked child may hold the timer open, and it would then stay in the set, ready for ever.
        let _ = epoll::delete(&self.thread.shared.epoll, &self.timer);
        let _dropped_unlocked = self.thread.shared.watched.lock().remove(self.key);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn each_cause_reaches_the_handler_until_the_watch_ends() {
        let fd = eventfd(0, EventfdFlags::CLOEXEC).unwrap();
        let (sender, causes) = mpsc::channel();
        let handler = move |cause| sender.send(cause).is_ok() && cause == Cause::Readable;
        let watch = Watch::new(fd.as_fd(), Box::new(handler)).unwrap();
        let next = || causes.recv_timeout(Duration::from_secs(10));

        rustix::io::write(&fd, &1_u64.to_ne_bytes()).unwrap();
        assert_eq!([next(), next()], [Ok(Cause::Readable), Ok(Cause::Again)]);
        watch.rearm(&fd);
        assert_eq!([next(), next()], [Ok(Cause::Readable), Ok(Cause::Again)]);
        watch.set_period(Some(Duration::from_millis(1)));
        assert_eq!([next(), next()], [Ok(Cause::Timer), Ok(Cause::Timer)]);

        drop(watch);
        causes.try_iter().for_each(drop);
        assert_eq!(next(), Err(mpsc::RecvTimeoutError::Disconnected));
    }
}
