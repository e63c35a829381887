//! The workers of this process, for the two parties that know none of them: `rucx stat`, and `exit`.
//!
//! A caller of the socket sends nothing. If it runs as our user it gets a memory file with a
//! [snapshot](crate::snapshot), in one message that never blocks. So it can neither hold the thread up nor feed it.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, BufWriter, IoSlice, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rucx_ucs::async_thread::Watch;
use rucx_ucs::fork::{PerProcess, Private};
use rucx_ucs::{Error, Result, cushion};
use rustix::event::EventfdFlags;
use rustix::fs::MemfdFlags;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use socket2::{Domain, SockAddr, Socket, Type};

use crate::engine::Shared;
use crate::snapshot::{self, SOCKET_PREFIX};

/// For all workers together to come out of the calls that they are in.
const PATIENCE: Duration = Duration::from_secs(1);
const PATIENCE_AT_EXIT: Duration = Duration::from_millis(50);

type Engines = Mutex<Vec<Weak<Shared>>>;

static CURRENT: PerProcess<Weak<Census>> = PerProcess::new();

/// Each worker holds it.
pub struct Census {
    /// Dropped first, so that its handler has ended before the rest goes.
    _watch: Option<Watch>,
    engines: Arc<Engines>,
}

impl Census {
    pub fn join(engine: &Arc<Shared>) -> Result<Arc<Self>> {
        let mut current = CURRENT.get().lock();
        let census = current.upgrade().map_or_else(Self::start, Ok)?;
        *current = Arc::downgrade(&census);
        let mut engines = census.engines.lock();
        engines.retain(|other| other.strong_count() > 0);
        engines.push(Arc::downgrade(engine));
        drop(engines);
        Ok(census)
    }

    fn start() -> Result<Arc<Self>> {
        static HOOK: Once = Once::new();
        // SAFETY: the hook may run on any thread, and the library is never unloaded.
        HOOK.call_once(|| _ = unsafe { on_exit(announce_exit, std::ptr::null_mut()) });
        let engines = Arc::<Engines>::default();
        let watch = match listen(u64::from_ne_bytes(rucx_ucs::random()?)) {
            Ok(socket) => Some(serve(socket, Arc::clone(&engines))?),
            // A sandbox may forbid local sockets, and a job over TCP needs none.
            Err(cause) => {
                log::info!("{}", Error::os("listen for rucx stat", cause));
                None
            }
        };
        Ok(Arc::new(Self { _watch: watch, engines }))
    }
}

impl Drop for Census {
    fn drop(&mut self) {
        cushion::release();
    }
}

fn alive(engines: &Engines) -> Vec<Arc<Shared>> {
    engines.lock().iter().filter_map(Weak::upgrade).collect()
}

fn listen(number: u64) -> io::Result<Private<Socket>> {
    let socket = Private::new(Socket::new(Domain::UNIX, Type::SEQPACKET.nonblocking(), None)?);
    socket.bind(&SockAddr::unix(format!("\0{SOCKET_PREFIX}{}-{number:016x}", std::process::id()))?)?;
    socket.listen(i32::MAX)?;
    Ok(socket)
}

fn serve(socket: Private<Socket>, engines: Arc<Engines>) -> Result<Watch> {
    let (socket, launch) = (Arc::new(socket), Launch::from_env());
    let theirs = Arc::clone(&socket);
    let mut spares = spare_descriptors();
    // One caller a turn, so that a crowd of them leaves the thread time for the workers.
    let handler = move |_| {
        spares.clear();
        let accepted = theirs.accept().map(|(caller, _)| {
            if rucx_uct::peer_of_our_user(&caller).is_ok() && can_tell_users_apart() {
                let _ = answer(&caller, &launch.snapshot(&engines)).inspect_err(|cause| log::debug!("stat: {cause}"));
            }
        });
        spares = spare_descriptors();
        accepted.is_ok()
    };
    Watch::on_each_change(socket.as_fd(), Box::new(handler))
}

/// For the caller's socket and the file, since a process that has run out of descriptors is likely to be asked.
fn spare_descriptors() -> Vec<OwnedFd> {
    (0..2).filter_map(|_| rustix::event::eventfd(0, EventfdFlags::CLOEXEC).ok()).collect()
}

/// In a user namespace, every user that it does not map appears as this one.
fn can_tell_users_apart() -> bool {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let maps_all = read("/proc/self/uid_map").split_whitespace().eq(["0", "0", "4294967295"]);
    maps_all
        || read("/proc/sys/kernel/overflowuid").trim().parse().unwrap_or(65534) != rustix::process::geteuid().as_raw()
}

/// What an MPI launcher has told this process. It is read early, since the program may change its environment.
struct Launch {
    job: Option<String>,
    rank: Option<u32>,
}

impl Launch {
    fn from_env() -> Self {
        let first_of = |names: &[&str]| names.iter().find_map(|name| std::env::var(name).ok());
        let rank = first_of(&["PMIX_RANK", "PMI_RANK", "SLURM_PROCID"]).and_then(|rank| rank.parse().ok());
        Self { job: first_of(&["PMIX_NAMESPACE", "SLURM_JOB_ID"]), rank }
    }

    fn snapshot(&self, engines: &Engines) -> snapshot::Process {
        let (engines, deadline) = (alive(engines), Instant::now() + PATIENCE);
        let workers: Vec<_> = engines.iter().filter_map(|engine| engine.snapshot(deadline)).collect();
        let busy_workers = engines.len() - workers.len();
        snapshot::Process { job: self.job.clone(), rank: self.rank, workers, busy_workers }
    }
}

fn answer(caller: &Socket, snapshot: &snapshot::Process) -> io::Result<()> {
    let mut file = BufWriter::new(File::from(rustix::fs::memfd_create("rucx-stat", MemfdFlags::CLOEXEC)?));
    serde_json::to_writer(&mut file, snapshot)?;
    file.flush()?;
    let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file.get_ref().as_fd()]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(caller, &[IoSlice::new(&[0])], &mut control, SendFlags::DONTWAIT | SendFlags::NOSIGNAL)?;
    Ok(())
}

unsafe extern "C" {
    fn on_exit(hook: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Tells the peers that this is no death. The workers stay usable, since later hooks may still finalize MPI.
extern "C" fn announce_exit(status: c_int, _: *mut c_void) {
    let census = CURRENT.get().lock().upgrade();
    if let Some(census) = census.filter(|_| status == 0) {
        let deadline = Instant::now() + PATIENCE_AT_EXIT;
        alive(&census.engines).iter().for_each(|engine| engine.announce_exit(deadline));
    }
}
