//! Keeps cross-memory attach within a job under Yama's scope 1, where only a process's ancestors may attach to it.
//!
//! - Yama holds one exception for each process: a process that may attach, with all of its descendants. We name the
//!   nearest ancestor that we share with every peer so far. That is the launcher, whatever wrappers lie between.
//! - The search stops below a process that starts unrelated programs. A peer beyond it is served through the ring.
//! - The exception is in place before the lane exists, and so before the peer can learn the address of any buffer.
//! - No lock is taken, which `fork` could copy held.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, iter};

use libc::pid_t;
use rucx_ucs::settings::Settings;
use rustix::process::{PTracer, Pid};

/// Servers whose children have nothing to do with each other. Terminals need no entry, since a shell lies below them.
const SERVERS: [&str; 11] =
    ["systemd", "init", "sshd", "sshd-session", "dropbear", "tmux: server", "screen", "SCREEN", "cron", "crond", "atd"];

/// Our pid in the high half, since a forked child inherits no exception, and the exception's pid in the low half.
static GRANT: AtomicU64 = AtomicU64::new(0);

/// Lets `peer` attach to this process, if Yama is in the way and the two belong to one job.
pub fn admit(peer: pid_t, settings: &Settings) {
    static RESTRICTED: LazyLock<bool> =
        LazyLock::new(|| fs::read("/proc/sys/kernel/yama/ptrace_scope").is_ok_and(|scope| scope.trim_ascii() == b"1"));
    if peer != 0 && settings.shm_ptrace_grant && settings.tls.transports().cma && *RESTRICTED {
        widen_to(peer);
    }
}

#[cold]
fn widen_to(peer: pid_t) {
    let us = std::process::id() as pid_t;
    // A `/proc` that belongs to another pid namespace would describe the wrong processes.
    let proc_is_ours = fs::read_link("/proc/self").is_ok_and(|pid| pid.as_os_str() == us.to_string().as_str());
    if peer == us || !proc_is_ours {
        return;
    }
    let ours: Vec<_> = lineage(us).collect();
    let height = |pid| ours.iter().position(|&ancestor| ancestor == pid);
    let Some(common) = lineage(peer).find(|&ancestor| ours.contains(&ancestor)) else {
        return log::info!("pid {peer} shares no launcher with us, so it gets no exception from Yama");
    };
    if common == peer {
        return;
    }

    let record = |pid: pid_t| (us as u64) << 32 | pid as u64;
    let suffices = |grant: u64| grant == record(grant as pid_t) && height(grant as pid_t) >= height(common);
    let _ = GRANT.fetch_update(SeqCst, SeqCst, |grant| (!suffices(grant)).then(|| record(common)));
    // Another thread may widen the grant meanwhile, and our call must not be the one that stays.
    loop {
        let grant = GRANT.load(SeqCst);
        let launcher = Pid::from_raw(grant as pid_t).expect("a lineage has no pid 0");
        if let Err(cause) = rustix::process::set_ptracer(PTracer::ProcessID(launcher)) {
            log::info!("cannot let the descendants of pid {launcher} attach ({cause}); they will use the ring");
        }
        if GRANT.load(SeqCst) == grant {
            break;
        }
    }
}

/// `pid` and its ancestors, as far as they can belong to one job.
fn lineage(pid: pid_t) -> impl Iterator<Item = pid_t> {
    let mut next = pid;
    iter::from_fn(move || {
        let pid = Some(std::mem::take(&mut next)).filter(|&pid| pid > 1)?;
        // With `hidepid`, a launcher that runs as root, as Slurm's does, cannot be looked at. It is the last then.
        let Ok(stat) = fs::read(format!("/proc/{pid}/stat")) else { return Some(pid) };
        next = parent_within_job(&String::from_utf8_lossy(&stat))?;
        Some(pid)
    })
}

/// The parent of the process with this `/proc/PID/stat`, unless the process is a server or an interactive shell.
fn parent_within_job(stat: &str) -> Option<pid_t> {
    let (pid, rest) = stat.split_once(" (")?;
    let (name, rest) = rest.rsplit_once(") ")?;
    // As proc(5) numbers them.
    let field = |number: usize| rest.split(' ').nth(number - 3);
    let (parent, group, terminal, ignored) = (field(4)?, field(5)?, field(7)?, field(33)?.parse::<u64>().ok()?);
    // Any shell with job control leads its group, and keeps its terminal from stopping it.
    let ignores = |signal: libc::c_int| ignored >> (signal - 1) & 1 != 0;
    let is_shell = group == pid && terminal != "0" && ignores(libc::SIGTSTP) && ignores(libc::SIGTTOU);
    parent.parse().ok().filter(|_| !is_shell && !SERVERS.contains(&name))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const STOPS: u64 = 0x38_0004;

    #[rstest]
    #[case::launcher("mpirun", 50, 34816, 0, Some(40))]
    #[case::daemon("prted", 50, 0, STOPS, Some(40))]
    #[case::in_a_command_substitution("mpirun", 40, 34816, STOPS, Some(40))]
    #[case::odd_name("a) S 1 (b", 50, 0, 0, Some(40))]
    #[case::interactive_shell("zsh", 50, 34816, STOPS, None)]
    #[case::server("tmux: server", 50, 0, 0, None)]
    fn a_job_ends_below_shells_and_servers(
        #[case] name: &str,
        #[case] group: pid_t,
        #[case] terminal: u32,
        #[case] ignored: u64,
        #[case] parent: Option<pid_t>,
    ) {
        let stat = format!("50 ({name}) S 40 {group} 30 {terminal} {}{ignored} 0 0\n", "0 ".repeat(25));
        assert_eq!(parent_within_job(&stat), parent);
    }

    #[test]
    fn process_1_is_in_no_job() {
        assert_eq!(lineage(1).count(), 0);
    }
}
