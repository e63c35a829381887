//! The limits that a large job meets first.

use rustix::process::{Resource, getrlimit};

use super::report::{Level, Report};
use super::{ranks_on_host, sysctl};

/// Left for the program, its MPI and a worker's own sockets.
const RESERVED_DESCRIPTORS: u64 = 64;
/// At most: a socket, and the eventfd of a peer that sleeps.
const DESCRIPTORS_PER_PEER: u64 = 2;
const MANY_PEERS: u64 = 1000;
/// The kernel's default.
const USUAL_MAPPINGS: u64 = 65530;

pub fn check(report: &mut Report) {
    descriptors(report);
    locked_memory(report);
    mappings(report);
}

fn descriptors(report: &mut Report) {
    let limit = getrlimit(Resource::Nofile);
    let (soft, hard) = (limit.current.unwrap_or(u64::MAX), limit.maximum.unwrap_or(u64::MAX));
    let peers = soft.saturating_sub(RESERVED_DESCRIPTORS) / DESCRIPTORS_PER_PEER;
    let finding = format!("descriptors: {soft} for each process, enough for about {peers} peers");
    let remedy = match soft < hard {
        true => format!("for more, run `ulimit -n {hard}` before the job"),
        false => "for more, raise nofile in /etc/security/limits.conf, or in the service or container".into(),
    };
    match peers {
        _ if peers < ranks_on_host() as u64 => {
            report.add(Level::Problem, format_args!("{finding}, too few for a rank on each processor"), remedy);
        }
        ..MANY_PEERS => report.add(Level::Note, finding, remedy),
        _ => report.ok(finding),
    }
}

fn locked_memory(report: &mut Report) {
    match getrlimit(Resource::Memlock).current {
        None => report.ok("locked memory: unlimited"),
        Some(bytes) => report.add(
            Level::Note,
            format_args!("locked memory: {} KiB, which is enough, since shm and tcp lock none", bytes >> 10),
            "if another library in the job uses RDMA, set memlock to unlimited in /etc/security/limits.conf",
        ),
    }
}

fn mappings(report: &mut Report) {
    match sysctl("vm.max_map_count") {
        Some(count @ USUAL_MAPPINGS..) => report.ok(format_args!("mappings: {count} for each process")),
        Some(count) => report.add(
            Level::Warning,
            format_args!("mappings: only {count} for each process, and each peer on this host takes some"),
            format_args!("as root, run `sysctl vm.max_map_count={USUAL_MAPPINGS}`"),
        ),
        None => report.add(Level::Warning, "mappings: cannot read vm.max_map_count", "mount /proc with its sys folder"),
    }
}
