//! The two processes of a trial. They are siblings, as ranks are, and have a socket to each other as standard input.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};
use std::sync::atomic::AtomicU64;
use std::time::Duration;
use std::{env, fmt};

use clap::ValueEnum;
use rucx_ucp::{Context, Endpoint, Error, Status, Waiting, Worker};
use rucx_ucs::settings::Audit;

use super::child::{self, Ended};

/// A short, an eager and a rendezvous message.
const LENGTHS: [usize; 3] = [8, 16 << 10, 4 << 20];

/// A probe's exit statuses, besides 0 and 1.
const PARTNER_LEFT: u8 = 3;
const CALL_BLOCKED: u8 = 4;
const ATTACH_DENIED: u8 = 5;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Trial {
    #[value(name = "self")]
    Itself,
    Shm,
    Tcp,
    /// Connects by shared memory, which is when a process is opened to its peer, then reads and writes the peer.
    Attach,
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no variant is skipped").get_name())
    }
}

/// Why a trial did not pass.
pub enum Failure {
    /// A process cannot even attach to itself, which no ptrace policy forbids.
    CallBlocked(String),
    AttachDenied(String),
    KilledBySeccomp,
    TimedOut,
    PartnerLeft,
    Other(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error.message)
    }
}

impl Trial {
    /// Runs the two processes.
    pub fn run(self, limit: Duration) -> Result<(), Failure> {
        let start = || {
            let command = |socket| {
                let mut command = Command::new(env::current_exe()?);
                command.args(["probe", &self.to_string()]).stdin(OwnedFd::from(socket));
                command.env("UCX_LOG_FILE", "stderr").env("UCX_LOG_LEVEL", "fatal");
                io::Result::Ok(command)
            };
            let (first, second) = UnixStream::pair()?;
            child::run(vec![command(first)?, command(second)?], limit)
        };
        let ended = start().map_err(|cause| Error::os("start two processes", cause))?;
        // One process's failure is the cause of the other's.
        let is_consequence = |failure: &Failure| matches!(failure, Failure::TimedOut | Failure::PartnerLeft);
        ended.iter().filter_map(failure_of).min_by_key(is_consequence).map_or(Ok(()), Err)
    }
}

fn failure_of(ended: &Ended) -> Option<Failure> {
    let Some(status) = ended.status else { return Some(Failure::TimedOut) };
    let message = ended.output.trim().replace('\n', " ");
    Some(match status.code().map(|code| code as u8) {
        Some(0) => return None,
        Some(1) => Failure::Other(message),
        Some(PARTNER_LEFT) => Failure::PartnerLeft,
        Some(CALL_BLOCKED) => Failure::CallBlocked(message),
        Some(ATTACH_DENIED) => Failure::AttachDenied(message),
        None if status.signal() == Some(libc::SIGSYS) => Failure::KilledBySeccomp,
        _ => Failure::Other(format!("a process ended with {status} {message}").trim_end().to_owned()),
    })
}

/// The `main` of each process.
pub fn probe(trial: Trial) -> ExitCode {
    let (code, message) = match take_part(trial) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Failure::CallBlocked(message)) => (CALL_BLOCKED, message),
        Err(Failure::AttachDenied(message)) => (ATTACH_DENIED, message),
        Err(Failure::Other(message)) => (1, message),
        Err(_) => return PARTNER_LEFT.into(),
    };
    eprintln!("{message}");
    code.into()
}

fn take_part(trial: Trial) -> Result<(), Failure> {
    let socket = io::stdin().as_fd().try_clone_to_owned().map_err(|cause| Error::os("use standard input", cause))?;
    let mut partner = Partner(socket.into());
    let mut settings = Audit::of_process().settings;
    let (transport, tls) = match trial {
        Trial::Itself => ("self", "self"),
        Trial::Tcp => ("tcp", "tcp"),
        Trial::Shm | Trial::Attach => ("shm", if settings.tls.transports().cma { "sm" } else { "mm" }),
    };
    settings.set("TLS", tls)?;
    settings.set("NET_DEVICES", "lo")?;
    let worker = Worker::with_waiting(&Context::new(settings)?, Waiting::Sleep)?;
    let theirs = partner.swap(&worker.address())?;
    let endpoint = worker.connect(&if trial == Trial::Itself { worker.address() } else { theirs })?;

    let lengths = if trial == Trial::Attach { &LENGTHS[..1] } else { &LENGTHS };
    lengths.iter().try_for_each(|&len| swap_messages(&endpoint, len))?;
    if endpoint.transport() != transport {
        return Err(Failure::Other(format!("the data went over {} instead", endpoint.transport())));
    }
    let outcome = if trial == Trial::Attach { attach(&mut partner) } else { Ok(()) };
    // Neither leaves while the other still needs it.
    let farewell = partner.swap(&[]);
    outcome.and(farewell.map(drop))
}

fn swap_messages(endpoint: &Endpoint, len: usize) -> Result<(), Error> {
    let data: Vec<_> = (0..len).map(|index| (index % 251 + 1) as u8).collect();
    let receiving = endpoint.worker().start_receive(len as u64, vec![0; len]);
    endpoint.send_sync(len as u64, &data)?;
    let (result, arrived) = receiving.wait();
    if result?.len == len && arrived == data {
        return Ok(());
    }
    Err(Error::new(Status::IO_ERROR, format!("a message of {len} bytes arrived damaged; report this as a bug in rucx")))
}

fn attach(partner: &mut Partner) -> Result<(), Failure> {
    static WORD: AtomicU64 = AtomicU64::new(0);
    let ours = [std::process::id().into(), WORD.as_ptr().expose_provenance() as u64];
    let [pid, address] = [partner.swap_number(ours[0])?, partner.swap_number(ours[1])?];
    read_and_write_back(ours[0], ours[1]).map_err(|cause| Failure::CallBlocked(cause.to_string()))?;
    read_and_write_back(pid, address).map_err(|cause| Failure::AttachDenied(cause.to_string()))
}

fn read_and_write_back(pid: u64, address: u64) -> io::Result<()> {
    let mut word = 0u64;
    let piece = |base: *mut u64| libc::iovec { iov_base: base.cast(), iov_len: size_of::<u64>() };
    let (local, remote) = (piece(&raw mut word), piece(std::ptr::with_exposed_provenance_mut(address as usize)));
    for call in [libc::process_vm_readv, libc::process_vm_writev] {
        // SAFETY: the local piece is `word`, and the remote one is a probe's `WORD`, which nothing else uses.
        if unsafe { call(pid as libc::pid_t, &local, 1, &remote, 1, 0) } < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

struct Partner(UnixStream);

impl Partner {
    fn swap_number(&mut self, ours: u64) -> Result<u64, Failure> {
        let mut theirs = [0; 8];
        self.transfer(&ours.to_ne_bytes(), &mut theirs).map(|()| u64::from_ne_bytes(theirs))
    }

    fn swap(&mut self, ours: &[u8]) -> Result<Vec<u8>, Failure> {
        let mut theirs = vec![0; self.swap_number(ours.len() as u64)? as usize];
        self.transfer(ours, &mut theirs).map(|()| theirs)
    }

    fn transfer(&mut self, ours: &[u8], theirs: &mut [u8]) -> Result<(), Failure> {
        self.0.write_all(ours).and_then(|()| self.0.read_exact(theirs)).map_err(|_| Failure::PartnerLeft)
    }
}
