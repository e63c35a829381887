//! One program for all of the fuzz targets, so that there is one build. `FUZZ_TARGET` picks the target, and its
//! first inputs are written to the folder `FUZZ_SEEDS`.

#![no_main]

mod address;
mod frames;
mod guarded;
mod heap;
mod input;
mod key;
mod ring;
mod settings;
mod support;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

struct Target {
    /// Returns whether the input was accepted as a correct one would be.
    run: fn(&[u8]) -> bool,
    /// Correct inputs.
    seeds: fn() -> Vec<Vec<u8>>,
}

static TARGET: LazyLock<Target> = LazyLock::new(|| match env::var("FUZZ_TARGET").as_deref() {
    Ok("address") => Target { run: address::run, seeds: address::seeds },
    Ok("key") => Target { run: key::run, seeds: key::seeds },
    Ok("frames") => Target { run: frames::run, seeds: frames::seeds },
    Ok("ring") => Target { run: ring::run, seeds: ring::seeds },
    Ok("settings") => Target { run: settings::run, seeds: settings::seeds },
    _ => panic!("FUZZ_TARGET names no target; start this through contrib/fuzz"),
});

/// Formats each message, since what a peer has said ends up in them. `FUZZ_LOG` shows them.
struct Formatter;

impl log::Log for Formatter {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        static SHOWN: LazyLock<bool> = LazyLock::new(|| env::var_os("FUZZ_LOG").is_some());
        let message = record.args().to_string();
        if *SHOWN {
            eprintln!("{message}");
        }
    }

    fn flush(&self) {}
}

fn prepare() {
    log::set_logger(&Formatter).expect("this is the first logger");
    log::set_max_level(log::LevelFilter::Debug);
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        // Otherwise a change of format would leave the target running, but stuck at the first check.
        // A seed may need another try if the async thread has spoken out of turn.
        assert!(
            (0..5).any(|_| (TARGET.run)(seed)),
            "seed {number} was not accepted; bring it up to date with the format"
        );
        if let Some(folder) = env::var_os("FUZZ_SEEDS") {
            fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).expect("the folder is writable");
        }
    }
}

libfuzzer_sys::fuzz_target!(init: prepare(), |bytes: &[u8]| {
    (TARGET.run)(bytes);
});
