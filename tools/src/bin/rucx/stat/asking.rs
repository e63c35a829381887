//! Finds the processes that have rucx workers, and gets a snapshot from each.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, IoSliceMut, Seek};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use rucx_ucp::snapshot::{Process, SOCKET_PREFIX};
use rustix::net::sockopt::{self, Timeout};
use rustix::net::{AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix, SocketType};
use rustix::thread::LinkNameSpaceType;
use serde::Serialize;

/// For each process to answer. Many are asked at once.
const PATIENCE: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 128;

#[derive(Serialize)]
pub struct Answer {
    pub pid: i32,
    pub program: String,
    #[serde(flatten)]
    pub snapshot: Process,
}

#[derive(Serialize)]
pub struct Silence {
    pub pid: i32,
    pub reason: String,
}

/// A process, as `/proc` shows it to anybody.
struct Target {
    pid: i32,
    program: String,
    is_ours: bool,
    is_stopped: bool,
    /// The abstract names that claim to be its own.
    sockets: Vec<String>,
}

/// The names of our sockets in each network namespace, which is listed only once.
#[derive(Default)]
struct Listings(HashMap<u64, Vec<String>>);

impl Listings {
    fn of(&mut self, pid: i32) -> io::Result<&[String]> {
        let path = format!("/proc/{pid}/net/unix");
        // Each namespace has a file of its own, whichever process it is reached through.
        let namespace = fs::metadata(&path)?.ino();
        if let std::collections::hash_map::Entry::Vacant(place) = self.0.entry(namespace) {
            let table = fs::read(path)?;
            let names = String::from_utf8_lossy(&table);
            let names = names.lines().filter_map(|line| line.split_whitespace().nth(7)?.strip_prefix('@'));
            place.insert(names.filter(|name| name.starts_with(SOCKET_PREFIX)).map(String::from).collect());
        }
        Ok(&self.0[&namespace])
    }
}

impl Target {
    fn find(pid: i32, listings: &mut Listings) -> io::Result<Self> {
        let status = fs::read(format!("/proc/{pid}/status"))?;
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default().trim();
        // In a container it knows itself by another number.
        let prefix = format!("{SOCKET_PREFIX}{}-", field("NSpid:").split_whitespace().last().unwrap_or(field("Pid:")));
        let mut sockets: Vec<_> = listings.of(pid)?.iter().filter(|name| name.starts_with(&prefix)).cloned().collect();
        sockets.sort();
        sockets.dedup();
        let user = field("Uid:").split_whitespace().nth(1).and_then(|uid| uid.parse().ok());
        let is_ours = user == Some(rustix::process::geteuid().as_raw());
        Ok(Self {
            pid,
            program: field("Name:").into(),
            is_ours,
            is_stopped: field("State:").starts_with(['T', 't']),
            sockets,
        })
    }

    /// Connecting is the whole question. It gives `None` if the sockets were those of namesakes in other containers.
    fn call(&self) -> io::Result<Option<OwnedFd>> {
        let namespace = |process: &str| fs::metadata(format!("/proc/{process}/ns/net")).map(|file| file.ino()).ok();
        if namespace(&self.pid.to_string()).is_none_or(|theirs| Some(theirs) == namespace("self")) {
            return self.connect();
        }
        let from_inside = || {
            let network = File::open(format!("/proc/{}/ns/net", self.pid))?;
            rustix::thread::move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).map_err(
                |_| {
                    let pid = self.pid;
                    io::Error::other(format!(
                        "it is in another network namespace; run this under `nsenter -t {pid} -U -n`"
                    ))
                },
            )?;
            self.connect()
        };
        std::thread::scope(|scope| scope.spawn(from_inside).join().expect("connecting does not panic"))
    }

    fn connect(&self) -> io::Result<Option<OwnedFd>> {
        for name in &self.sockets {
            let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None)?;
            sockopt::set_socket_timeout(&socket, Timeout::Send, Some(Duration::from_millis(100)))?;
            let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
            // Anybody can take such a name.
            if rustix::net::connect(&socket, &address).is_ok()
                && rucx_uct::peer_of_our_user(&socket).ok() == Some(self.pid)
            {
                return Ok(Some(socket));
            }
        }
        Ok(None)
    }
}

fn hear(socket: &OwnedFd, deadline: Instant) -> io::Result<Process> {
    let left = deadline.saturating_duration_since(Instant::now()).max(Duration::from_millis(1));
    sockopt::set_socket_timeout(socket, Timeout::Recv, Some(left))?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let file = control
        .drain()
        .find_map(|it| if let RecvAncillaryMessage::ScmRights(mut fds) = it { fds.next() } else { None });
    let mut file = File::from(file.ok_or(ErrorKind::WouldBlock)?);
    file.rewind()?;
    serde_json::from_reader(BufReader::new(file))
        .map_err(|cause| io::Error::other(format!("{cause}; use the rucx command of the release that it runs on")))
}

fn all_pids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Asks the given processes, or if there are none, all of ours that have a worker.
pub fn ask(pids: &[i32]) -> (Vec<Answer>, Vec<Silence>) {
    const NO_WORKER: &str = "has no rucx worker; start MPI jobs with `rucx run`, and see `rucx doctor`";
    let (mut answers, mut silent, mut listings) = (Vec::new(), Vec::new(), Listings::default());
    let (are_named, mut pids) = (!pids.is_empty(), if pids.is_empty() { all_pids() } else { pids.to_vec() });
    pids.sort_unstable();
    pids.dedup();

    for batch in pids.chunks(AT_ONCE) {
        let mut calls = Vec::new();
        for &pid in batch {
            let (reason, has_worker) = match Target::find(pid, &mut listings) {
                Err(_) => ("does not exist".into(), false),
                Ok(target) if !target.is_ours => ("belongs to another user; run this as that user".into(), false),
                Ok(target) if target.sockets.is_empty() => (NO_WORKER.into(), false),
                Ok(target) if target.is_stopped => {
                    ("is stopped, by a signal or a debugger, so its peers wait for it; let it continue".into(), true)
                }
                Ok(target) => match target.call() {
                    Ok(Some(socket)) => {
                        calls.push((target, socket));
                        continue;
                    }
                    Ok(None) => (NO_WORKER.into(), false),
                    Err(cause) => (format!("cannot be asked: {cause}"), true),
                },
            };
            silent.extend((are_named || has_worker).then_some(Silence { pid, reason }));
        }
        let deadline = Instant::now() + PATIENCE;
        for (Target { pid, program, .. }, socket) in calls {
            match hear(&socket, deadline) {
                Ok(snapshot) => answers.push(Answer { pid, program, snapshot }),
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                    let reason = "gave no answer; it may be frozen, or unable to tell our user from others".into();
                    silent.push(Silence { pid, reason });
                }
                Err(cause) => silent.push(Silence { pid, reason: format!("gave no usable answer: {cause}") }),
            }
        }
    }
    (answers, silent)
}
