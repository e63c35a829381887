//! Runs programs that may hang, print without end, or leave children of their own behind.

use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

const MAX_OUTPUT: u64 = 1 << 20;
/// How long the others may go on once one has failed, since they may have the better explanation.
const GRACE: Duration = Duration::from_millis(500);

pub struct Ended {
    /// `None` if it had to be killed.
    pub status: Option<ExitStatus>,
    /// Its standard output and standard error.
    pub output: String,
}

/// Runs the commands side by side, for at most `limit`.
pub fn run(commands: Vec<Command>, limit: Duration) -> io::Result<Vec<Ended>> {
    let mut children = commands.into_iter().map(Child::start).collect::<io::Result<Vec<_>>>()?;
    let mut deadline = Instant::now() + limit;
    while children.iter().any(|child| child.status.is_none()) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
        children.iter_mut().try_for_each(Child::poll)?;
        if children.iter().any(|child| child.status.is_some_and(|status| !status.success())) {
            deadline = deadline.min(Instant::now() + GRACE);
        }
    }
    let ended = |child: &Child| Ended { status: child.status, output: String::from_utf8_lossy(&child.output).into() };
    Ok(children.iter().map(ended).collect())
}

struct Child {
    process: process::Child,
    pipe: io::Take<PipeReader>,
    output: Vec<u8>,
    status: Option<ExitStatus>,
}

impl Child {
    fn start(mut command: Command) -> io::Result<Self> {
        let (pipe, input) = io::pipe()?;
        rustix::io::ioctl_fionbio(&pipe, true)?;
        command.stdout(input.try_clone()?).stderr(input).process_group(0);
        // In a group of its own, it would miss the Ctrl-C that ends us.
        // SAFETY: the closure makes one system call, which is allowed after `fork`.
        unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
        Ok(Self { process: command.spawn()?, pipe: pipe.take(MAX_OUTPUT), output: Vec::new(), status: None })
    }

    fn poll(&mut self) -> io::Result<()> {
        // In this order, so that the output of a process that has ended is whole.
        self.status = self.process.try_wait()?;
        match self.pipe.read_to_end(&mut self.output) {
            Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => Err(cause),
            _ => Ok(()),
        }
    }
}

impl Drop for Child {
    /// Does not wait: a process that is stuck on a network file system outlasts even this signal.
    fn drop(&mut self) {
        if self.status.is_none() {
            _ = rustix::process::kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        }
    }
}
