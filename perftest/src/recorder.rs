//! Times iterations without slowing them down.
//!
//! Reading the clock costs about as much as a short message. So one sample covers as many iterations as it takes to
//! make that cost vanish, and counts as that many of their mean.

use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;

const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const PICOSECONDS: f64 = 1e12;

/// Whether reading the clock holds up the traffic.
#[derive(Clone, Copy)]
pub enum ClockCost {
    /// It happens while a message is under way, so a sample need only outlast it.
    Hidden,
    /// It adds to the time, and must stay near a hundredth of it.
    Exposed,
}

/// A count of iterations and the time that they took.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub iterations: u64,
    pub time: Duration,
}

/// What has been measured so far.
pub struct Figures {
    pub overall: Span,
    /// Since the last report.
    pub recent: Span,
    messages_per_iteration: u64,
    threads: u32,
    /// Picoseconds for each iteration.
    samples: Histogram<u64>,
}

impl Figures {
    /// In seconds for each message.
    pub fn percentile(&self, rank: f64) -> f64 {
        self.samples.value_at_percentile(rank) as f64 / PICOSECONDS / self.messages_per_iteration as f64
    }

    /// Adds those of a thread that ran at the same time.
    pub fn beside(mut self, other: &Self) -> Self {
        for (ours, theirs) in [(&mut self.overall, other.overall), (&mut self.recent, other.recent)] {
            ours.iterations += theirs.iterations;
            ours.time = ours.time.max(theirs.time);
        }
        self.samples.add(&other.samples).expect("both have the same bounds");
        self.threads += other.threads;
        self
    }

    /// In seconds for each message of one thread.
    pub fn mean(&self, span: Span) -> f64 {
        f64::from(self.threads) / self.rate(span)
    }

    /// In messages a second.
    pub fn rate(&self, span: Span) -> f64 {
        span.iterations as f64 * self.messages_per_iteration as f64 / span.time.as_secs_f64()
    }
}

/// Called about once a second.
pub type OnInterval<'a> = &'a mut dyn FnMut(&Figures) -> Result<()>;

pub struct Recorder<'a> {
    /// Iterations in the current sample, and how many it is to have.
    count: u64,
    stride: u64,
    last_reading: Instant,
    shortest_sample: Duration,
    figures: Figures,
    on_interval: OnInterval<'a>,
}

impl<'a> Recorder<'a> {
    pub fn new(messages_per_iteration: u64, cost: ClockCost, on_interval: OnInterval<'a>) -> Self {
        // Up to an hour, so that recording never allocates.
        let samples = Histogram::new_with_max(3600 * PICOSECONDS as u64, 3).expect("the bounds are valid");
        let readings_per_sample = match cost {
            ClockCost::Hidden => 2,
            ClockCost::Exposed => 200,
        };
        Self {
            count: 0,
            stride: 1,
            last_reading: Instant::now(),
            shortest_sample: time_to_read_clock() * readings_per_sample,
            figures: Figures {
                overall: Span::default(),
                recent: Span::default(),
                messages_per_iteration,
                threads: 1,
                samples,
            },
            on_interval,
        }
    }

    pub fn begin_round(&mut self) {
        self.last_reading = Instant::now();
    }

    #[inline(always)]
    pub fn count_iteration(&mut self) -> Result<()> {
        self.count += 1;
        if self.count == self.stride { self.sample() } else { Ok(()) }
    }

    pub fn end_round(&mut self) {
        self.account();
    }

    pub fn into_figures(self) -> Figures {
        self.figures
    }

    #[inline(never)]
    fn sample(&mut self) -> Result<()> {
        // Reported before more is added, so that the final figures always have a recent part.
        if self.figures.recent.time >= REPORT_INTERVAL {
            (self.on_interval)(&self.figures)?;
            self.figures.recent = Span::default();
        }
        let time = self.account();
        if time < self.shortest_sample {
            self.stride *= 2;
        } else if time > 2 * self.shortest_sample {
            self.stride = self.stride.div_ceil(2);
        }
        Ok(())
    }

    /// Adds the iterations and the time since the last reading, and returns that time.
    fn account(&mut self) -> Duration {
        let now = Instant::now();
        let (time, iterations) = (now - self.last_reading, self.count);
        (self.last_reading, self.count) = (now, 0);
        if let Some(mean) = (time.as_nanos() as u64).saturating_mul(1000).checked_div(iterations) {
            self.figures.samples.saturating_record_n(mean, iterations);
        }
        for span in [&mut self.figures.overall, &mut self.figures.recent] {
            span.iterations += iterations;
            span.time += time;
        }
        time
    }
}

/// The best of a few tries, since any one may be interrupted.
fn time_to_read_clock() -> Duration {
    const READINGS: u32 = 32;
    let once = |_| {
        let start = Instant::now();
        ((0..READINGS).fold(start, |_, _| Instant::now()) - start) / READINGS
    };
    (0..8).map(once).min().unwrap_or_default()
}
