//! The command line.

use std::path::PathBuf;

use clap::{ArgAction, Parser, value_parser};
use rustix::thread::CpuSet;

use crate::test_options::TestOptions;

const EXAMPLES: &str = "\
Examples:
  ucx_perftest --sweep                     every transport and size on this host
  ucx_perftest                             the server
  ucx_perftest node1 -t tag_bw -s 65536    its client

UCX_TLS and UCX_NET_DEVICES choose the transport.";

/// Measures the latency, bandwidth and message rate of rucx, a replacement for UCX.
#[derive(Parser)]
#[command(name = "ucx_perftest", version, disable_version_flag = true, args_override_self = true, after_help = EXAMPLES)]
pub struct Options {
    /// The host that runs the server. Without it, this is the server
    pub server: Option<String>,
    /// Start a pair of processes, and measure each transport from 8 B to 4 MiB
    #[arg(long, conflicts_with_all = [
        "server", "loopback", "port", "ipv6", "batch_files", "percentile", "thousands", "final_only", "extra",
        "TestOptions",
    ])]
    pub sweep: bool,
    /// The other process of a sweep, whose control socket is its standard input
    #[arg(long, hide = true)]
    pub sweep_responder: bool,
    /// Send from this process to itself, with no server
    #[arg(short, conflicts_with = "server")]
    pub loopback: bool,
    /// The server's TCP port
    #[arg(short, default_value_t = 13337, value_parser = value_parser!(u16).range(1..))]
    pub port: u16,
    /// Listen, or look the server up, with IPv6
    #[arg(short = '6')]
    pub ipv6: bool,
    /// Run only on these CPUs, such as 0,2
    #[arg(short, value_delimiter = ',', value_parser = value_parser!(u16).range(..CpuSet::MAX_CPU as i64))]
    pub cpus: Vec<u16>,
    /// Run each line of FILE: a name, then test options. Several files run every combination of their lines
    #[arg(short, value_name = "FILE")]
    pub batch_files: Vec<PathBuf>,
    /// Print the version
    // Not `-V`, which is a test option.
    #[arg(long, action = ArgAction::Version)]
    version: (),

    /// The percentile to report
    #[arg(short = 'R', value_name = "RANK", default_value_t = 50.0, value_parser = percentile, help_heading = "Output")]
    pub percentile: f64,
    /// Separate thousands with commas, except in CSV
    #[arg(short = 'N', help_heading = "Output")]
    pub thousands: bool,
    /// Print only each test's result, and no line every second
    #[arg(short, help_heading = "Output")]
    pub final_only: bool,
    /// Print CSV
    #[arg(short = 'v', help_heading = "Output")]
    pub csv: bool,
    /// Add the transport that was used to each result
    #[arg(short = 'X', conflicts_with = "csv", help_heading = "Output")]
    pub extra: bool,
    /// Do not print why a test failed
    #[arg(short, help_heading = "Output")]
    pub quiet: bool,

    #[command(flatten, next_help_heading = "Test options, also for batch files")]
    pub test: TestOptions,
}

fn percentile(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rank| (0.0..=100.0).contains(rank)).ok_or("give a number from 0 to 100, such as 99.9")
}
