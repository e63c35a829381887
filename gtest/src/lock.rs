//! Sharing between tests. The locks are on files, since `cargo test` runs tests as threads and nextest as processes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, process, thread};

use rustix::fs::{FlockOperation, flock};

/// A path under the target directory.
pub(crate) fn scratch(name: &str) -> PathBuf {
    Path::new(env!("OUT_DIR")).join(name)
}

/// The lock lasts until the file is dropped.
fn lock(name: &str, operation: FlockOperation) -> rustix::io::Result<File> {
    let file = File::create(scratch(&format!("{name}.lock"))).expect("the target directory is writable");
    flock(&file, operation).map(|()| file)
}

/// Waits for two cores that no other test has reserved, and holds them until the result is dropped.
///
/// Processes that poll starve each other, and some tests take gigabytes, so tests that start a job call this first.
#[must_use = "the cores are released when this is dropped"]
pub fn reserve_cores() -> File {
    let pairs = thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
    loop {
        for pair in 0..pairs {
            if let Ok(file) = lock(&format!("cores-{pair}"), FlockOperation::NonBlockingLockExclusive) {
                return file;
            }
        }
        thread::sleep(Duration::from_millis(5));
    }
}

/// Runs `work` if no other test of this run has. All of them get its result, so a failure is not repeated.
///
/// # Panics
/// With the error of `work`.
pub(crate) fn once_per_run(name: &str, work: impl FnOnce() -> Result<(), String>) {
    static PROCESS: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| format!("{} {:?}", process::id(), std::time::SystemTime::now()));
    let run = env::var("NEXTEST_RUN_ID").unwrap_or_else(|_| PROCESS.clone()) + "\n";

    let _lock = lock(name, FlockOperation::LockExclusive).expect("the target directory supports locks");
    let record = scratch(&format!("{name}.done"));
    let error = match fs::read_to_string(&record).unwrap_or_default().strip_prefix(&run) {
        Some(error) => error.to_owned(),
        None => {
            let error = work().err().unwrap_or_default();
            fs::write(&record, run + &error).expect("the target directory is writable");
            error
        }
    };
    assert!(error.is_empty(), "{error}");
}
