//! Running a command with a deadline.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};

/// How a command ended.
#[derive(Debug)]
pub struct Finished {
    /// `None` if it was killed at its deadline.
    pub status: Option<ExitStatus>,
    /// Its standard output and standard error, interleaved.
    pub output: String,
    command: String,
}

impl Finished {
    /// The output if the command succeeded, or else a report of its failure.
    pub fn into_result(self) -> Result<String, String> {
        match self.status {
            Some(status) if status.success() => Ok(self.output),
            Some(status) => Err(format!("{}\nended with {status}:\n{}", self.command, self.output)),
            None => Err(format!("{}\nwas killed at its deadline:\n{}", self.command, self.output)),
        }
    }

    /// The output of a command that has to succeed.
    #[track_caller]
    pub fn expect_success(self) -> String {
        match self.into_result() {
            Ok(output) => output,
            Err(report) => panic!("{report}"),
        }
    }
}

/// Runs `command` in a process group of its own, which is killed if it takes longer than `limit`.
#[track_caller]
pub fn run(command: &mut Command, limit: Duration) -> Finished {
    // A file, unlike a pipe, never blocks the command and needs no end from its stray children.
    let mut log = File::from(memfd_create("output", MemfdFlags::CLOEXEC).expect("memfd_create"));
    let [stdout, stderr] = [(); 2].map(|()| log.try_clone().expect("a free descriptor"));
    rustix::fs::fcntl_setfl(&log, rustix::fs::OFlags::APPEND).expect("fcntl");
    let mut child = match command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0).spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {command:?}: {error}"),
    };

    let deadline = Instant::now() + limit;
    let status = loop {
        let status = child.try_wait().expect("waitpid");
        if status.is_some() || Instant::now() > deadline {
            break status;
        }
        thread::sleep(Duration::from_millis(5));
    };
    if status.is_none() {
        kill_process_group(Pid::from_child(&child), Signal::KILL).expect("the unreaped child keeps its group alive");
        child.wait().expect("waitpid");
    }

    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output)).expect("the output is readable");
    Finished { status, output: String::from_utf8_lossy(&output).into_owned(), command: format!("{command:?}") }
}
