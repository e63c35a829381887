//! Chooses between a direct copy and a stream through the ring, by timing the transfers themselves.
//!
//! Which is faster depends on the processor, the kernel, the distance between the two cores, the state of the caches
//! and whether the sender is there to do its part, and it changes while a job runs. So each size has a champion, and
//! now and then the other method gets a short trial. The worse it did, the rarer its trials.

use std::time::{Duration, Instant};

/// As many as the lane can share. More would only delay a change of method.
const MAX_RUNNING: usize = 4;
/// The first transfers after a change of method pay for cold caches and a narrow ring.
const WARM_UP: u32 = 4;
const TRIAL: u32 = WARM_UP + 4;
/// The most transfers between trials, and the fewest.
const MAX_REIGN: f32 = 50_000.0;
const MIN_REIGN: f32 = 32.0;
/// Trials may cost this share of the time.
const TRIAL_COST: f32 = 0.01;
/// A trial is cut short by a transfer that takes this much longer than the champion's: the sender is away.
const HOPELESS: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Method {
    /// Starts as champion, since it needs nothing more of the sender.
    #[default]
    Direct,
    Stream,
}

impl Method {
    fn other(self) -> Self {
        if self == Self::Direct { Self::Stream } else { Self::Direct }
    }
}

/// Transfers in a row by one method.
#[derive(Clone, Copy, Default)]
struct Run {
    transfers: u32,
    seconds: f32,
    bytes: f32,
}

impl Run {
    fn add(&mut self, len: usize, time: Duration) {
        self.transfers += 1;
        if self.transfers > WARM_UP {
            self.seconds += time.as_secs_f32();
            self.bytes += len as f32;
        }
    }

    fn cost(&self) -> f32 {
        self.seconds / self.bytes
    }
}

/// For the sizes between two powers of two.
#[derive(Clone, Copy, Default)]
struct Contest {
    champion: Method,
    /// How many transfers the champion gets, beyond those of a trial.
    reign: f32,
    champions: Run,
    challengers: Run,
}

impl Contest {
    fn method(&self) -> Method {
        let reigning = self.champions.transfers < TRIAL + self.reign as u32;
        if reigning { self.champion } else { self.champion.other() }
    }

    fn record(&mut self, method: Method, len: usize, time: Duration) {
        if method == self.champion {
            return self.champions.add(len, time);
        } else if self.method() == self.champion {
            // Left over from the last trial.
            return;
        }
        self.challengers.add(len, time);
        let usual = self.champions.cost() * len as f32;
        let hopeless = time.as_secs_f32() > 4.0 * usual + HOPELESS.as_secs_f32();
        if !hopeless && self.challengers.transfers < TRIAL {
            return;
        }
        let ratio = if hopeless { time.as_secs_f32() / usual } else { self.challengers.cost() / self.champions.cost() };
        *self = if ratio < 1.0 {
            Self { champion: method, reign: MIN_REIGN, ..Self::default() }
        } else {
            // Growing by steps keeps one unlucky trial from settling the matter for long.
            let deserved = (ratio - 1.0) * TRIAL as f32 / TRIAL_COST;
            let reign = deserved.min(4.0 * self.reign).clamp(MIN_REIGN, MAX_REIGN);
            Self { champion: self.champion, reign, ..Self::default() }
        };
    }
}

/// For the transfers from one peer.
#[derive(Default)]
pub struct Picker {
    /// By the logarithm of the size.
    contests: Vec<Contest>,
    /// Only one method runs at a time, or each would be charged for the other.
    method: Method,
    running: usize,
    /// When the last transfer ended, or the first of a row started.
    since: Option<Instant>,
}

impl Picker {
    fn contest(&mut self, len: usize) -> &mut Contest {
        let class = len.max(1).ilog2() as usize;
        self.contests.resize(self.contests.len().max(class + 1), Contest::default());
        &mut self.contests[class]
    }

    /// The method for a transfer that starts now, or `None` if it must wait for others to finish.
    pub fn start(&mut self, len: usize) -> Option<Method> {
        let method = self.contest(len).method();
        if self.running == 0 {
            (self.method, self.since) = (method, Some(Instant::now()));
        } else if self.running == MAX_RUNNING || method != self.method {
            return None;
        }
        self.running += 1;
        Some(method)
    }

    /// Must follow each transfer that has started.
    pub fn finished(&mut self, len: usize) {
        let (now, method) = (Instant::now(), self.method);
        let time = self.since.replace(now).map_or(Duration::ZERO, |since| now - since);
        self.running -= 1;
        self.contest(len).record(method, len, time);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of `count` transfers that went by `Stream`, when each method takes the given microseconds.
    fn streamed(contest: &mut Contest, count: u32, direct: u64, stream: u64) -> f32 {
        let mut streams = 0;
        for _ in 0..count {
            let method = contest.method();
            streams += u32::from(method == Method::Stream);
            contest.record(
                method,
                1 << 20,
                Duration::from_micros(if method == Method::Direct { direct } else { stream }),
            );
        }
        streams as f32 / count as f32
    }

    #[test]
    fn the_faster_method_takes_over_and_loses_again_when_things_change() {
        let mut contest = Contest::default();
        assert!(streamed(&mut contest, 5000, 60, 30) > 0.97);
        assert!(streamed(&mut contest, 50_000, 30, 60) < 0.05);
    }

    #[test]
    fn an_absent_sender_is_rarely_waited_for() {
        assert!(streamed(&mut Contest::default(), 10_000, 60, 8000) < 0.001);
    }
}
