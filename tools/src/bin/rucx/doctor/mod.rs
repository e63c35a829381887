//! `rucx doctor`: checks this host, and prints each finding with its remedy.
//!
//! - This process makes no worker. All that could fail, hang or be killed runs in a child, under a deadline.
//! - A bad setting is reported and then keeps its default, so that the other checks still run.

mod attach;
mod child;
mod limits;
mod mpi;
mod probe;
mod report;
mod self_test;
mod settings;
mod transports;

use std::process::ExitCode;
use std::time::Duration;

use rucx_ucs::settings::Audit;

pub use self::probe::{Trial, probe};
use self::report::Report;

#[derive(clap::Args)]
pub struct Options {
    /// How long each self-test, and each question to MPI, may take
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
}

pub fn examine(options: &Options) -> ExitCode {
    let limit = Duration::from_secs(options.timeout.into());
    let (audit, mut report) = (Audit::of_process(), Report::default());
    settings::check(&audit, report.section("Settings"));
    let usable = transports::check(&audit.settings, report.section("Transports"));
    attach::check(&audit.settings, limit, report.section("Cross-memory attach"));
    limits::check(report.section("Limits"));
    mpi::check(limit, report.section("MPI"));
    self_test::check(&audit.settings, &usable, limit, report.section("Self-test"));
    report.conclude()
}

/// A number under `/proc/sys`, if the kernel has it.
fn sysctl(name: &str) -> Option<u64> {
    std::fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/"))).ok()?.trim().parse().ok()
}

/// How many ranks a job is taken to have on this host: one for each processor, and at least two.
fn ranks_on_host() -> usize {
    std::thread::available_parallelism().map_or(2, |count| count.get().max(2))
}
