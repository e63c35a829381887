//! Rounds of the chaos test in `c/chaos`. `CHAOS_SEEDS` picks them: one seed, or a range such as `0..1000`.

use std::collections::BTreeMap;
use std::env;
use std::ops::Range;
use std::time::{Duration, Instant};

use rucx_gtest::{Install, Tl, compile_c, reserve_cores, run};

/// Only a backstop: the supervisor stops a round long before, and says what each player was doing.
const LIMIT: Duration = Duration::from_secs(5 * 60);
const DEFAULT_SEEDS: Range<u64> = 0..21;
const MAX_FAILURES: usize = 5;

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("CHAOS_SEEDS") else { return DEFAULT_SEEDS };
    let number = |text: &str| text.parse::<u64>().expect("CHAOS_SEEDS is a number, or a range such as 0..1000");
    text.split_once("..").map_or_else(|| number(&text)..number(&text) + 1, |(start, end)| number(start)..number(end))
}

/// The counts in a round's line `tally: kills=2 stops=1 ...`.
fn tally(output: &str) -> impl Iterator<Item = (String, u64)> {
    let line = output.lines().find_map(|line| line.strip_prefix("tally:")).expect("a round prints its tally");
    let pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
    pairs.map(|(name, count)| (name.to_owned(), count.parse().expect("a count")))
}

#[test]
#[cfg_attr(no_containers, ignore = "this user cannot make pid, mount and user namespaces")]
fn chaos() {
    let (install, program, seeds) = (Install::get(), compile_c("ucp-chaos", &["harness", "chaos"]), seeds());
    assert!(!seeds.is_empty(), "CHAOS_SEEDS is an empty range");
    let _cores = reserve_cores();
    let (start, mut totals, mut failed) = (Instant::now(), BTreeMap::<String, u64>::new(), Vec::new());
    for seed in seeds.clone() {
        // Each player sets its own `UCX_TLS`, and checks the transport to each of its peers.
        let mut command = install.command(&program, Tl::Shm);
        command.env("CHAOS_SEED", seed.to_string()).arg("chaos").arg(install.ucp_library()).arg("shm,tcp");
        match run(&mut command, LIMIT).into_result() {
            Ok(output) => tally(&output).for_each(|(name, count)| *totals.entry(name).or_default() += count),
            Err(report) => {
                println!("seed {seed} failed: {report}to repeat it: CHAOS_SEEDS={seed} cargo test --test chaos\n");
                failed.push(seed);
                assert!(failed.len() < MAX_FAILURES, "gave up after the seeds {failed:?} had failed");
            }
        }
    }
    assert!(failed.is_empty(), "of the seeds {seeds:?}, these failed: {failed:?}");
    println!("the seeds {seeds:?} passed in {:.1?}: {totals:?}", start.elapsed());
    if seeds.count() >= DEFAULT_SEEDS.count() {
        totals.retain(|_, count| *count == 0);
        assert!(totals.is_empty(), "no round got to test these: {:?}", totals.keys());
    }
}
