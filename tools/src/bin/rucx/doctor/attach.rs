//! Tries cross-memory attach between two sibling processes, and explains a refusal.

use std::time::Duration;

use rucx_ucp::Settings;

use super::probe::{Failure, Trial};
use super::report::{Level, Report};
use super::sysctl;

const SCOPE: &str = "kernel.yama.ptrace_scope";
const COST: &str = "so large messages are copied twice";

pub fn check(settings: &Settings, limit: Duration, report: &mut Report) {
    let (tls, scope) = (&settings.tls, sysctl(SCOPE));
    if !tls.transports().shm {
        return report.add(Level::Note, "not used, since shm is not", "add sm to UCX_TLS");
    }
    if !tls.transports().cma {
        return report.add(Level::Note, format_args!("UCX_TLS={tls} leaves cma out, {COST}"), "let it have cma or sm");
    }
    match Trial::Attach.run(limit) {
        Ok(()) if scope == Some(1) && settings.shm_ptrace_grant => {
            report.ok("works under Yama scope 1: a process is opened to its launcher's descendants only");
        }
        Ok(()) => report.ok("works between two processes"),
        Err(Failure::CallBlocked(cause)) => {
            let (culprit, remedy) = match has_seccomp_filter() {
                true => ("a seccomp filter blocks it", "allow process_vm_readv and process_vm_writev in the filter"),
                false => ("the kernel lacks it", "use a kernel with CONFIG_CROSS_MEMORY_ATTACH"),
            };
            report.add(Level::Warning, format_args!("{culprit}: {cause}, {COST}"), remedy);
        }
        Err(Failure::AttachDenied(cause)) => {
            let (culprit, remedy) = explain_denial(scope, settings);
            report.add(Level::Warning, format_args!("{culprit}: {cause}, {COST}"), remedy);
        }
        Err(Failure::KilledBySeccomp) => report.add(
            Level::Problem,
            "a seccomp filter kills the process that tries it",
            "allow process_vm_readv and process_vm_writev in the filter, or set UCX_TLS=^cma",
        ),
        Err(Failure::TimedOut | Failure::PartnerLeft | Failure::Other(_)) => {
            report.add(Level::Warning, "not tried, since two processes could not connect by shm", "see the self-test");
        }
    }
}

fn explain_denial(scope: Option<u64>, settings: &Settings) -> (&'static str, String) {
    match scope {
        Some(1) if !settings.shm_ptrace_grant => {
            ("Yama scope 1 denies it while UCX_SHM_PTRACE_GRANT is off", "remove that setting".into())
        }
        Some(1) if std::process::id() == 1 => (
            "Yama scope 1 denies it to the children of process 1",
            "start the launcher from a script or an init process, as `docker run --init` does".into(),
        ),
        Some(2) => ("Yama scope 2 keeps it to CAP_SYS_PTRACE", format!("as root, run `sysctl {SCOPE}=1`")),
        Some(3) => ("Yama scope 3 forbids it", format!("set {SCOPE}=1 in /etc/sysctl.d, and reboot")),
        _ => (
            "the kernel denies it",
            "check that SELinux or AppArmor allows ptrace, and that the program is readable and not setuid".into(),
        ),
    }
}

fn has_seccomp_filter() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().any(|line| line.strip_prefix("Seccomp:").is_some_and(|mode| mode.trim() != "0"))
}
