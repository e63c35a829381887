//! The C cases under valgrind's memcheck.

use std::process::Command;
use std::time::Instant;

use crate::Tl;

const OPTIONS: &[&str] = &[
    "--quiet",
    "--error-exitcode=99",
    // A rank that is killed on purpose has no exit status to tell of an error with.
    "--exit-on-first-error=yes",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
    // Otherwise a thread that polls keeps the others from running.
    "--fair-sched=yes",
    // The debugger's pipes would count as files that a case has left behind.
    "--vgdb=no",
    // Reading it takes most of a short case's time.
    "--read-inline-info=no",
    concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/src/memcheck.supp"),
];

/// The cases that cannot work there, by reason.
const UNFIT: &[(&str, &[&str])] = &[
    ("it measures speed", &["startup_time"]),
    ("it needs gigabytes, and valgrind shadows them", &["tag_over_2gib", "tag_over_4gib"]),
    (
        "it measures resident memory, which is mostly valgrind's",
        &[
            "cancel_many_sends",
            "cancel_send_before_connecting",
            "churn_by_address",
            "churn_by_listener",
            "churn_of_workers",
            "churn_without_traffic",
            "flood_bounded",
            "flood_of_atomics",
            "flood_of_puts",
        ],
    ),
    (
        "it limits descriptors, which valgrind only emulates",
        &[
            "memory_outnumbers_descriptors",
            "out_of_descriptors_accepting",
            "out_of_descriptors_dialing",
            "strangers_yield_descriptors",
            "thousand_peers",
        ],
    ),
    (
        "it uses up memory or mappings, which valgrind needs too",
        &["out_of_mappings", "out_of_memory_flooded", "out_of_memory_posting", "out_of_memory_sending"],
    ),
    (
        "its forked child exits without the library's thread, whose blocks then count as lost",
        &["fork_child_exits", "fork_amid_new_workers"],
    ),
    ("it passes an unmapped buffer on purpose", &["unmapped_send_buffer"]),
];

/// Has the runner of the C cases, which `command` starts, run each rank under memcheck.
fn add_memcheck(command: &mut Command) {
    command.arg("valgrind").args(OPTIONS).env("CASE_TIMEOUT", "300");
}

/// Runs `cases`, or those that `RUCX_TEST_CASES` names, and prints a verdict on each.
///
/// `run` runs one case, after it has given the runner's command to its last argument.
///
/// # Panics
/// If any has failed, or none has run.
pub fn memcheck(cases: &[(&str, Tl)], run: impl Fn(&str, Tl, fn(&mut Command)) -> Result<String, String>) {
    let chosen = std::env::var("RUCX_TEST_CASES").unwrap_or_default();
    let chosen: Vec<_> = chosen.split_whitespace().collect();
    for name in chosen.iter().chain(UNFIT.iter().flat_map(|(_, names)| *names)) {
        assert!(cases.iter().any(|(case, _)| case == name), "there is no case {name}");
    }
    let (mut passed, mut not_run, mut failed) = (0, 0, Vec::new());
    for &(name, tl) in cases.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(name)) {
        let (label, start) = (format!("{name} over {}", tl.name()), Instant::now());
        if let Some((reason, _)) = UNFIT.iter().find(|(_, names)| names.contains(&name)) {
            println!("{label}: NOT RUN: {reason}");
            not_run += 1;
        } else if let Err(report) = run(name, tl, add_memcheck) {
            println!("{label}: FAILED: {report}");
            failed.push(label);
        } else {
            println!("{label}: passed in {:.1?}", start.elapsed());
            passed += 1;
        }
    }
    println!("under memcheck: {passed} passed, {} failed, {not_run} not run", failed.len());
    assert!(failed.is_empty(), "failed under memcheck: {failed:?}");
    assert!(passed > 0, "no case has run");
}
