//! The options that describe one test, on the command line or in a batch file.

use anyhow::{Context as _, Result, bail};
use clap::Args;

use crate::params::{Params, Test};

/// Each is absent unless given, so that a batch line changes only what it names.
#[derive(Args, Clone, Default, PartialEq)]
pub struct TestOptions {
    /// The test: tag_lat, tag_bw, tag_sync_lat or tag_sync_bw
    #[arg(short, value_parser = Test::named)]
    test: Option<Test>,
    /// The message size in bytes, or with k, m or g [default: 8]
    #[arg(short, value_parser = size)]
    size: Option<usize>,
    /// How many iterations to measure, or 0 to go on until interrupted [default: 1000000]
    #[arg(short = 'n', value_name = "COUNT")]
    iterations: Option<u64>,
    /// The most iterations to warm up with, for at most 0.1 s [default: 10000]
    #[arg(short, value_name = "COUNT")]
    warm_up: Option<u64>,
    /// How many sends may be incomplete [default: 1 for latency, 32 for bandwidth]
    #[arg(short = 'O', value_name = "COUNT")]
    window: Option<usize>,
    /// Receive with a wildcard tag
    #[arg(short = 'C')]
    wildcard: bool,
    /// Post each receive only after its message has arrived
    #[arg(short = 'U')]
    unexpected: bool,
    /// Report a lost peer, which rucx always does
    #[arg(short = 'e')]
    error_handling: bool,
    /// The thread mode: single or serialized, which are the same in rucx
    #[arg(short = 'M', value_name = "MODE")]
    thread_mode: Option<String>,
    /// How to wait: poll
    #[arg(short = 'E', value_name = "MODE")]
    wait_mode: Option<String>,
    /// The number of threads: 1
    #[arg(short = 'T', value_name = "COUNT")]
    threads: Option<String>,
    /// The data layout: contig
    #[arg(short = 'D')]
    layout: Option<String>,
    /// The kind of memory: host
    #[arg(short)]
    memory: Option<String>,

    // UCX's flags for what rucx cannot do.
    #[arg(short = 'I', hide = true)]
    wakeup: bool,
    #[arg(short = 'z', hide = true)]
    registered: bool,
    #[arg(short = 'a', hide = true)]
    accelerator: Option<String>,
    #[arg(short = 'K', hide = true)]
    mad_port: Option<String>,
    #[arg(short = 'g', long, hide = true)]
    daemon_local: Option<String>,
    #[arg(short = 'G', long, hide = true)]
    daemon_remote: Option<String>,

    // UCX's flags for other tests, which it takes with the tag tests too.
    #[arg(short = 'W', hide = true)]
    flow_window: Option<u32>,
    #[arg(short = 'x', hide = true)]
    transport: Option<String>,
    #[arg(short = 'd', hide = true)]
    device: Option<String>,
    #[arg(short = 'A', hide = true)]
    async_mode: Option<String>,
    #[arg(short = 'H', hide = true)]
    header_size: Option<usize>,
    #[arg(short = 'y', hide = true)]
    copy_in_handler: bool,
    #[arg(short = 'r', hide = true)]
    stream_mode: Option<String>,
    #[arg(short = 'o', hide = true)]
    one_sided: bool,
    #[arg(short = 'B', hide = true)]
    map_nonblocking: bool,
    #[arg(short = 'i', hide = true)]
    iov_stride: Option<usize>,
    #[arg(short = 'L', hide = true)]
    device_level: Option<String>,
    #[arg(short = 'F', hide = true)]
    device_window: Option<u32>,
    #[arg(short = 'Y', hide = true)]
    device_channel: Option<String>,
}

impl TestOptions {
    /// The test that `layers` describe together. Later ones override earlier ones.
    pub fn combine(layers: &[&Self]) -> Result<Params> {
        fn last<T>(layers: &[&TestOptions], option: fn(&TestOptions) -> Option<T>) -> Option<T> {
            layers.iter().rev().find_map(|layer| option(layer))
        }
        let test = last(layers, |layer| layer.test).context("no test is chosen; add -t, as in -t tag_lat")?;
        let params = Params {
            test,
            size: last(layers, |layer| layer.size).unwrap_or(8),
            iterations: match last(layers, |layer| layer.iterations) {
                Some(0) => u64::MAX,
                count => count.unwrap_or(1_000_000),
            },
            warm_up: last(layers, |layer| layer.warm_up).unwrap_or(10_000),
            window: last(layers, |layer| layer.window).filter(|&count| count > 0).unwrap_or(test.default_window()),
            wildcard: layers.iter().any(|layer| layer.wildcard),
            unexpected: layers.iter().any(|layer| layer.unexpected),
        };
        params.check()?;
        Ok(params)
    }

    /// Refuses what rucx cannot do.
    pub fn check(&self) -> Result<()> {
        let choices: [(_, _, &[&str]); 5] = [
            ('M', &self.thread_mode, &["single", "serialized"]),
            ('E', &self.wait_mode, &["poll"]),
            ('T', &self.threads, &["1"]),
            ('D', &self.layout, &["contig", "contig,contig"]),
            ('m', &self.memory, &["host", "host,host"]),
        ];
        for (flag, value, supported) in choices {
            if let Some(value) = value.as_ref().filter(|value| !supported.contains(&value.to_lowercase().as_str())) {
                bail!("-{flag} {value} is not supported; use -{flag} {}", supported[0]);
            }
        }
        let missing = [
            ('I', self.wakeup, "sleeping until a message arrives"),
            ('z', self.registered, "registered memory"),
            ('a', self.accelerator.is_some(), "accelerators"),
            ('K', self.mad_port.is_some(), "set-up over InfiniBand management datagrams"),
            ('g', self.daemon_local.is_some(), "offload daemons"),
            ('G', self.daemon_remote.is_some(), "offload daemons"),
        ];
        match missing.iter().find(|(_, given, _)| *given) {
            Some((flag, _, feature)) => bail!("-{flag} is not supported, as rucx lacks {feature}; leave it out"),
            None => Ok(()),
        }
    }

    /// A warning for each flag that does not bear on the tag tests.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        [
            ('W', self.flow_window.is_some(), "; -O sets their window"),
            ('x', self.transport.is_some(), "; UCX_TLS chooses their transport"),
            ('d', self.device.is_some(), "; UCX_NET_DEVICES chooses their device"),
            ('A', self.async_mode.is_some(), ""),
            ('H', self.header_size.is_some(), ""),
            ('y', self.copy_in_handler, ""),
            ('r', self.stream_mode.is_some(), ""),
            ('o', self.one_sided, ""),
            ('B', self.map_nonblocking, ""),
            ('i', self.iov_stride.is_some(), ""),
            ('L', self.device_level.is_some(), ""),
            ('F', self.device_window.is_some(), ""),
            ('Y', self.device_channel.is_some(), ""),
        ]
        .into_iter()
        .filter(|(_, given, _)| *given)
        .map(|(flag, _, remedy)| format!("-{flag} has no effect on the tag tests{remedy}"))
    }
}

fn size(text: &str) -> Result<usize, &'static str> {
    if text.contains([',', ':']) {
        return Err("lists of sizes are not supported; give one size, such as 65536");
    }
    let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" => Some(10),
        "m" | "mb" => Some(20),
        "g" | "gb" => Some(30),
        _ => None,
    };
    let bytes = digits.parse::<usize>().ok().zip(shift).and_then(|(count, shift)| count.checked_mul(1 << shift));
    bytes.ok_or("give a whole number of bytes, such as 65536 or 64k")
}
