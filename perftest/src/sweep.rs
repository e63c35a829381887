//! `--sweep`: each transport at each size, between this process and a child.

use std::env;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use rucx_ucp::{Context, Settings};

use crate::control::Control;
use crate::params::{Params, Test};
use crate::pattern::Pattern;
use crate::recorder::Figures;
use crate::report::{MIB, MICROSECONDS, csv_line};
use crate::session::{self, Length};
use crate::traffic::Kind;

/// The sizes are these powers of two.
const SIZE_BITS: std::ops::RangeInclusive<u32> = 3..=22;
const TIME_PER_TEST: Duration = Duration::from_millis(150);
/// On a slow machine the tests get shorter, so as to end by then.
const TIME_FOR_ALL: Duration = Duration::from_secs(20);
/// How much later a test may still start, on a machine where even the shortest ones take too long.
const GRACE: Duration = Duration::from_secs(6);

const HEADINGS: [&str; 6] = ["transport", "size", "median (us)", "99% (us)", "MiB/s", "messages/s"];
const CSV_HEADINGS: [&str; 6] = ["transport", "bytes", "median_us", "p99_us", "mib_per_s", "messages_per_s"];

/// A transport, and the value of `UCX_TLS` that leaves no other.
struct Transport {
    name: &'static str,
    tls: &'static str,
}

struct Sweep {
    csv: bool,
    deadline: Instant,
    tests_left: u32,
    bar: ProgressBar,
}

pub fn run(settings: &Settings, csv: bool) -> Result<()> {
    let allowed = settings.tls.transports();
    let shm = allowed.shm.then_some(Transport { name: "shm", tls: if allowed.cma { "sm" } else { "mm" } });
    let tcp = allowed.tcp.then_some(Transport { name: "tcp", tls: "tcp" });
    let transports: Vec<_> = shm.into_iter().chain(tcp).collect();
    ensure!(!transports.is_empty(), "UCX_TLS={} leaves no way between two processes; add shm or tcp", settings.tls);

    let tests_left = (2 * SIZE_BITS.count() * transports.len()) as u32;
    let bar = ProgressBar::new(tests_left.into())
        .with_style(ProgressStyle::with_template("{msg:12} {bar:50} {percent:>3}%")?)
        .with_finish(ProgressFinish::AndClear);
    let mut sweep = Sweep { csv, deadline: Instant::now() + TIME_FOR_ALL, tests_left, bar };
    sweep.print(if csv { CSV_HEADINGS } else { HEADINGS }.map(String::from))?;
    transports.iter().try_for_each(|transport| {
        sweep.over(transport, settings.clone()).with_context(|| format!("cannot sweep {}", transport.name))
    })
}

impl Sweep {
    fn over(&mut self, transport: &Transport, mut settings: Settings) -> Result<()> {
        let overrides = [("TLS", transport.tls), ("NET_DEVICES", "lo")];
        overrides.iter().try_for_each(|(name, value)| settings.set(name, value))?;
        let context = Context::new(settings)?;
        let (_responder, mut control) = Responder::start(&overrides)?;
        for size in SIZE_BITS.map(|bits| 1 << bits) {
            self.bar.set_message(format!("{} {}", transport.name, size_with_unit(size)));
            let latency = self.measure(&context, &mut control, transport, Pattern::PingPong, size)?;
            let stream = self.measure(&context, &mut control, transport, Pattern::Stream, size)?;
            let rate = stream.rate(stream.overall);
            self.print([
                transport.name.to_owned(),
                if self.csv { size.to_string() } else { size_with_unit(size) },
                format!("{:.3}", latency.percentile(50.0) * MICROSECONDS),
                format!("{:.3}", latency.percentile(99.0) * MICROSECONDS),
                format!("{:.2}", rate * size as f64 / MIB),
                if self.csv { format!("{rate:.0}") } else { HumanCount(rate.round() as u64).to_string() },
            ])?;
        }
        session::dismiss(&mut control)
    }

    fn measure(
        &mut self,
        context: &Context,
        control: &mut Control,
        transport: &Transport,
        pattern: Pattern,
        size: usize,
    ) -> Result<Figures> {
        ensure!(self.deadline.elapsed() < GRACE, "out of time, as this machine is too busy; try when it is idle");
        let test = Test { kind: Kind::Tag, pattern };
        let params = Params { sizes: vec![size], warm_up: u64::MAX, ..Params::new(test) };
        let share = self.deadline.saturating_duration_since(Instant::now()) / self.tests_left;
        let length = Length::Time(share.min(TIME_PER_TEST));
        let outcome = session::initiate(context, Some(control), &params, length, &mut |_| Ok(()))?;
        ensure!(outcome.transport == transport.name, "the data went over {} instead", outcome.transport);
        self.tests_left -= 1;
        self.bar.inc(1);
        Ok(outcome.figures)
    }

    fn print(&self, row: [String; 6]) -> Result<()> {
        let [transport, size, median, tail, bandwidth, rate] = &row;
        let line = match self.csv {
            true => csv_line(&row)?,
            false => format!("{transport:<9} {size:>8} {median:>12} {tail:>12} {bandwidth:>12} {rate:>13}"),
        };
        Ok(self.bar.suspend(|| writeln!(io::stdout(), "{line}"))?)
    }
}

fn size_with_unit(size: usize) -> String {
    let power = size.ilog2() / 10;
    format!("{} {}", size >> (10 * power), ["B", "KiB", "MiB"][power as usize])
}

/// The child. If this process is killed, it ends by itself, as its socket and its endpoint close.
struct Responder(Child);

impl Responder {
    fn start(settings: &[(&str, &str)]) -> Result<(Self, Control)> {
        let (ours, theirs) = UnixStream::pair()?;
        let child = Command::new(env::current_exe()?)
            .args(["--sweep-responder", "-q"])
            .envs(settings.iter().map(|(name, value)| (format!("UCX_{name}"), value)))
            .stdin(OwnedFd::from(theirs))
            .spawn()
            .context("cannot start the second process")?;
        Ok((Self(child), Control::new(ours, "the second process")?))
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        // It has nothing to save, and these fail only if it has gone already.
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
