//! Keeps a worker going while its owner is elsewhere.
//!
//! The async thread never does work that the owner could: it raises a flag, which the next progress call answers.
//! Only if the flag is still up a moment later does it borrow the engine. Its timer runs fast only while the engine
//! has work that no descriptor would report. Else it gives the [heartbeat](super::heartbeat).

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rucx_ucs::async_thread::{Cause, Watch};
use rucx_ucs::callback_queue::CallbackQueue;
use rucx_ucs::lend::Lendable;

use super::Engine;
use super::heartbeat::HEARTBEAT;
use crate::{Context, Result, snapshot};

/// The period while a batch may be waiting, or the async thread is getting work done.
const BRISK: Duration = Duration::from_millis(1);
/// While the owner is probably making progress itself.
const RELAXED: Duration = Duration::from_millis(8);
/// While nothing moves.
const SLOWEST: Duration = Duration::from_millis(64);
/// How long the async thread works at a stretch, and so how long a returning owner may have to wait.
const MAX_LOAN: Duration = Duration::from_micros(200);

/// How long it waits for a peer that has just been active to take its next step.
const LULL: Duration = Duration::from_micros(20);

/// What the owner and the async thread both have.
pub struct Shared {
    pub calls: CallbackQueue<Cause>,
    pub engine: Lendable<Engine>,
}

/// The async thread's timer for one engine.
pub struct Pace {
    watch: Option<Watch>,
    period: Option<Duration>,
    /// Whether a call has left frames in a lane since the last tick.
    pub saw_batch: bool,
    /// When the owner last answered the flag, by the engine's clock.
    pub owner_seen: u32,
    may_sleep: bool,
}

impl Pace {
    pub fn new(may_sleep: bool) -> Self {
        Self { watch: None, period: None, saw_batch: false, owner_seen: 0, may_sleep }
    }

    fn set(&mut self, period: Option<Duration>) {
        if let Some(watch) = self.watch.as_ref().filter(|_| self.period != period) {
            watch.set_period(period);
            self.period = period;
        }
    }

    fn slower(&self) -> Duration {
        self.period.map_or(RELAXED, |period| SLOWEST.min(2 * period))
    }
}

impl Shared {
    pub fn start(context: &Context, may_sleep: bool) -> Result<Arc<Self>> {
        let shared =
            Arc::new(Self { calls: CallbackQueue::new(4), engine: Lendable::new(Engine::new(context, may_sleep)?) });
        let theirs = Arc::clone(&shared);
        // SAFETY: no other thread has the worker yet, and the async thread only borrows.
        let mut engine = unsafe { shared.engine.enter() };
        engine.core.regions.engine = Arc::downgrade(&shared);
        engine.pace.watch =
            Some(Watch::new(engine.node.as_fd(), Box::new(move |cause| theirs.on_async_thread(cause)))?);
        engine.pace.set(Some(HEARTBEAT));
        drop(engine);
        Ok(shared)
    }

    /// Describes the engine, with all that has arrived. Gives `None` if it stays inside a call, or has been stopped.
    pub fn snapshot(&self, deadline: Instant) -> Option<snapshot::Worker> {
        self.engine.borrow_by(deadline, |engine| {
            engine.pace.watch.as_ref()?;
            engine.stand_in(&self.calls, false);
            Some(engine.snapshot())
        })?
    }

    pub fn announce_exit(&self, deadline: Instant) {
        self.engine.borrow_by(deadline, |engine| engine.announce_exit(deadline));
    }

    /// Returns once the engine will not touch the region again. Any thread may call it, outside the engine.
    pub fn withdraw_region(&self, key: u64) {
        let is_in_use = |engine: &mut Engine| {
            let in_use = engine.forget_region(key);
            if in_use {
                engine.stand_in(&self.calls, true);
            }
            in_use
        };
        while self.engine.borrow(is_in_use) {
            std::thread::yield_now();
        }
    }

    /// Returns whether to look again in a moment.
    fn on_async_thread(&self, cause: Cause) -> bool {
        let owner_is_away = if cause == Cause::Again { self.calls.is_flagged() } else { self.calls.post(cause) };
        if owner_is_away {
            // The flag stays up, so the next event is served without delay.
            self.engine.try_borrow(|engine| engine.stand_in(&self.calls, false)).is_none()
        } else {
            cause == Cause::Readable
        }
    }
}

impl Engine {
    fn needs_ticks(&self) -> bool {
        !(self.core.due.is_empty() && self.core.outbound.is_empty() && self.core.unconfirmed.is_empty())
            || self.node.needs_ticks()
    }

    /// Makes sure that the timer is fast enough for the work that there is now.
    pub(super) fn keep_watch(&mut self) {
        if self.core.on_async_thread {
            return;
        }
        let needed = if self.pace.saw_batch { BRISK } else { RELAXED };
        if self.pace.period.is_none_or(|period| period > needed) && self.needs_ticks() {
            self.pace.set(Some(needed));
        }
    }

    /// The owner's answer to the flag.
    #[cold]
    pub(super) fn answer(&mut self, calls: &CallbackQueue<Cause>) -> usize {
        calls.lower_flag();
        let (count, ticked) = self.take_calls(calls);
        self.pace.owner_seen = self.core.clock;
        if self.pace.period.is_none() || (ticked && !std::mem::take(&mut self.pace.saw_batch)) {
            self.pace.set(Some(if self.needs_ticks() { RELAXED } else { HEARTBEAT }));
        }
        self.keep_watch();
        count
    }

    /// Returns a count of what happened, and whether the timer had fired.
    fn take_calls(&mut self, calls: &CallbackQueue<Cause>) -> (usize, bool) {
        let (mut readable, mut ticked) = (false, false);
        if !calls.take(|cause| *if cause == Cause::Readable { &mut readable } else { &mut ticked } = true) {
            (readable, ticked) = (true, true);
        }
        let mut count = 0;
        if readable {
            count = self.node.attend(&mut self.core);
            self.pace.watch.as_ref().inspect(|watch| watch.rearm(&self.node));
        }
        if ticked {
            self.node.tick(&mut self.core);
            self.confirm();
        }
        self.keep_time();
        (count, ticked)
    }

    /// Makes progress in the owner's place, but for the callbacks. If it is `urgent`, no input is held back.
    fn stand_in(&mut self, calls: &CallbackQueue<Cause>, urgent: bool) {
        self.core.on_async_thread = true;
        let (began, (mut total, _)) = (Instant::now(), self.take_calls(calls));
        let mut stop = Duration::ZERO;
        loop {
            let polled =
                if urgent || !self.core.hoard.handlers_are_behind() { self.node.poll_all(&mut self.core) } else { 0 };
            let count = polled + self.advance_all();
            total += count;
            let elapsed = began.elapsed();
            if count > 0 {
                stop = MAX_LOAN.min(elapsed + LULL);
            }
            if elapsed >= stop {
                break;
            }
        }
        self.core.on_async_thread = false;
        if !self.core.hoard.handlers_are_behind() {
            self.node.rest();
        }
        if total > 0 {
            self.node.wake_owner();
        }
        self.pace.saw_batch = false;
        let period = if total > 0 { BRISK } else { self.pace.slower() };
        // With nobody to hear from, a sleeper needs no heartbeat until it answers the flag.
        let is_at_rest =
            self.pace.may_sleep && !self.node.has_company() && self.core.visits.is_empty() && calls.is_flagged();
        self.pace.set(if self.needs_ticks() { Some(period) } else { (!is_at_rest).then_some(HEARTBEAT) });
    }

    /// Takes the engine away from the async thread, once the result has been dropped outside the engine.
    pub fn take_watch(&mut self) -> Option<Watch> {
        self.pace.watch.take()
    }
}
