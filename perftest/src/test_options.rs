//! The options that describe one test, on the command line or in a batch file.

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueEnum};

use crate::params::{Layout, MAX_PIECES, Params, Test};

#[derive(Clone, PartialEq)]
struct Sizes(Vec<usize>);

/// Each is absent unless given, so that a batch line changes only what it names.
#[derive(Args, Clone, Default, PartialEq)]
pub struct TestOptions {
    /// The test: tag_lat, tag_bw, tag_sync_lat, tag_sync_bw, ucp_put_lat, ucp_put_bw, ucp_get, ucp_add, ucp_fadd,
    /// ucp_swap, ucp_cswap, stream_lat, stream_bw, ucp_am_lat or ucp_am_bw
    #[arg(short, value_parser = Test::named)]
    test: Option<Test>,
    /// The message size in bytes, or with k, m or g; or those of its pieces, as 16,48 or 1k:16 [default: 8]
    #[arg(short, value_name = "SIZE", value_parser = sizes)]
    sizes: Option<Sizes>,
    /// How many iterations to measure, or 0 to go on until interrupted [default: 1000000]
    #[arg(short = 'n', value_name = "COUNT")]
    iterations: Option<u64>,
    /// The most iterations to warm up with, for at most 0.1 s [default: 10000]
    #[arg(short, value_name = "COUNT")]
    warm_up: Option<u64>,
    /// How many operations may be incomplete [default: 32 for tag, put and am bandwidth, else 1]
    #[arg(short = 'O', value_name = "COUNT")]
    window: Option<usize>,
    /// Receive with a wildcard tag
    #[arg(short = 'C')]
    wildcard: bool,
    /// Post each receive only after its message has arrived
    #[arg(short = 'U')]
    unexpected: bool,
    /// Report a lost peer, which rucx always does
    #[arg(short = 'e', value_name = "MODE", value_parser = ["none", "peer"])]
    error_handling: Option<Option<String>>,
    /// Check the data, which rucx always does
    #[arg(short = 'V')]
    validate: bool,
    /// Copy an active message's data to a buffer, which this tool always does
    #[arg(short = 'y')]
    copy_in_handler: bool,
    /// The size of an active message's header, on top of -s [default: 0]
    #[arg(short = 'H', value_name = "SIZE", value_parser = size)]
    header_size: Option<usize>,
    /// Receive a stream into a buffer, or take the library's [default: recv]
    #[arg(short = 'r', value_name = "MODE", value_parser = ["recv", "recv_data"])]
    stream_mode: Option<String>,
    /// The number of threads on each side [default: 1]
    #[arg(short = 'T', value_name = "COUNT")]
    threads: Option<usize>,
    /// With multi, a side's threads share one worker. Otherwise each has its own
    #[arg(short = 'M', value_name = "MODE", value_parser = ["single", "serialized", "multi"])]
    thread_mode: Option<String>,
    /// How to wait [default: poll]
    #[arg(short = 'E', value_name = "MODE", value_parser = ["poll", "sleep"])]
    wait_mode: Option<String>,
    /// Use workers that can sleep, even to poll
    #[arg(short = 'I')]
    wakeup: bool,
    /// The layout, contig or iov, for sending, and after a comma for receiving [default: contig]
    #[arg(short = 'D', value_name = "LAYOUT", value_parser = layouts)]
    layouts: Option<[Layout; 2]>,
    /// With -D iov, the distance from the start of one piece to that of the next [default: they adjoin]
    #[arg(short = 'i', value_name = "SIZE", value_parser = size)]
    stride: Option<usize>,
    /// In one-sided tests, the server makes no progress, as if it were computing
    #[arg(short = 'o')]
    target_is_away: bool,
    /// The kind of memory: host
    #[arg(short)]
    memory: Option<String>,

    // UCX's flags for what rucx cannot do.
    #[arg(short = 'a', hide = true)]
    accelerator: Option<String>,
    #[arg(short = 'K', hide = true)]
    mad_port: Option<String>,
    #[arg(short = 'g', long, hide = true)]
    daemon_local: Option<String>,
    #[arg(short = 'G', long, hide = true)]
    daemon_remote: Option<String>,

    // UCX's flags that change nothing here.
    #[arg(short = 'W', hide = true)]
    flow_window: Option<u32>,
    #[arg(short = 'x', hide = true)]
    transport: Option<String>,
    #[arg(short = 'd', hide = true)]
    device: Option<String>,
    #[arg(short = 'A', hide = true)]
    async_mode: Option<String>,
    #[arg(short = 'z', hide = true)]
    registered: bool,
    #[arg(short = 'B', hide = true)]
    map_nonblocking: bool,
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
        fn last<'a, T>(layers: &[&'a TestOptions], option: fn(&'a TestOptions) -> Option<T>) -> Option<T> {
            layers.iter().rev().find_map(|layer| option(layer))
        }
        let test = last(layers, |layer| layer.test).context("no test is chosen; add -t, as in -t tag_lat")?;
        let default = Params::new(test);
        let layouts = last(layers, |layer| layer.layouts).unwrap_or(default.layouts);
        let params = Params {
            test,
            sizes: last(layers, |layer| layer.sizes.clone()).map_or(default.sizes, |sizes| sizes.0),
            stride: last(layers, |layer| layer.stride)
                .filter(|_| layouts.contains(&Layout::Iov))
                .unwrap_or(default.stride),
            layouts,
            header_size: last(layers, |layer| layer.header_size).unwrap_or(default.header_size),
            iterations: match last(layers, |layer| layer.iterations) {
                Some(0) => u64::MAX,
                count => count.unwrap_or(default.iterations),
            },
            warm_up: last(layers, |layer| layer.warm_up).unwrap_or(default.warm_up),
            window: last(layers, |layer| layer.window).filter(|&count| count > 0).unwrap_or(default.window),
            threads: last(layers, |layer| layer.threads).unwrap_or(default.threads),
            shares_worker: last(layers, |layer| layer.thread_mode.as_deref()) == Some("multi"),
            target_is_away: test.kind.is_one_sided() && layers.iter().any(|layer| layer.target_is_away),
            wildcard: layers.iter().any(|layer| layer.wildcard),
            unexpected: layers.iter().any(|layer| layer.unexpected),
            takes_stream_data: last(layers, |layer| layer.stream_mode.as_deref()) == Some("recv_data"),
            wakeup: layers.iter().any(|layer| layer.wakeup),
            sleeps: last(layers, |layer| layer.wait_mode.as_deref()) == Some("sleep"),
        };
        params.check()?;
        Ok(params)
    }

    /// Refuses what rucx cannot do.
    pub fn check(&self) -> Result<()> {
        if let Some(memory) = self.memory.as_ref().filter(|it| !it.split(',').all(|it| it.eq_ignore_ascii_case("host")))
        {
            bail!("-m {memory} is not supported; use -m host");
        }
        let missing = [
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

    /// A warning for each flag that changes nothing.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        [
            ('W', self.flow_window.is_some(), "; -O sets their window"),
            ('x', self.transport.is_some(), "; UCX_TLS chooses their transport"),
            ('d', self.device.is_some(), "; UCX_NET_DEVICES chooses their device"),
            ('A', self.async_mode.is_some(), ""),
            ('z', self.registered, "; shm and tcp use buffers without registering them"),
            ('B', self.map_nonblocking, ""),
            ('L', self.device_level.is_some(), ""),
            ('F', self.device_window.is_some(), ""),
            ('Y', self.device_channel.is_some(), ""),
        ]
        .into_iter()
        .filter(|(_, given, _)| *given)
        .map(|(flag, _, remedy)| format!("-{flag} has no effect on these tests{remedy}"))
    }
}

fn layouts(text: &str) -> Result<[Layout; 2], &'static str> {
    let (send, receive) = text.split_once(',').unwrap_or((text, "contig"));
    let [Ok(send), Ok(receive)] = [send, receive].map(|name| Layout::from_str(name, true)) else {
        return Err("use contig or iov, or one for each side, such as iov,contig");
    };
    Ok([send, receive])
}

fn sizes(text: &str) -> Result<Sizes, String> {
    let mut sizes = Vec::new();
    for item in text.split(',') {
        let (bytes, count) = item.split_once(':').unwrap_or((item, "1"));
        let count = count.parse().ok().filter(|count| (1..=MAX_PIECES - sizes.len()).contains(count));
        let count = count.ok_or_else(|| format!("give 1 to {MAX_PIECES} pieces in all, such as 1024:16"))?;
        sizes.extend(std::iter::repeat_n(size(bytes)?, count));
    }
    Ok(Sizes(sizes))
}

fn size(text: &str) -> Result<usize, &'static str> {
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
