//! Settings that are wrong in themselves, or at odds with each other.

use std::path::Path;

use rucx_ucs::settings::{Audit, RndvScheme};
use rustix::fs::Access;

use super::ranks_on_host;
use super::report::{Level, Report};

pub fn check(audit: &Audit, report: &mut Report) {
    audit.mistakes.iter().for_each(|mistake| report.relay(Level::Problem, mistake));
    audit.remarks.iter().for_each(|remark| report.relay(Level::Note, remark));
    for (name, assignment) in &audit.given {
        match objection(audit, name) {
            Some((why, remedy)) => report.add(Level::Warning, format_args!("{assignment} {why}"), remedy),
            None if audit.mistakes.iter().any(|mistake| mistake.starts_with(&format!("{assignment}:"))) => {}
            None => report.ok(assignment),
        }
    }
    if audit.given.is_empty() && audit.mistakes.is_empty() {
        report.ok("every setting has its default");
    }
}

/// Why the valid setting `name` will not do what it says, and the remedy.
fn objection(Audit { settings, .. }: &Audit, name: &str) -> Option<(String, &'static str)> {
    let (tls, transports, ports) = (&settings.tls, settings.tls.transports(), &settings.tcp_port_range);
    let left_out = |transport| format!("has no effect, since UCX_TLS={tls} leaves {transport} out");
    Some(match name {
        "TLS" if !tls.absent().is_empty() => {
            (format!("names {}, which this build lacks", tls.absent().join(" and ")), "list only self, sm and tcp")
        }
        _ if !transports.tcp && (name == "NET_DEVICES" || name.starts_with("TCP_")) => {
            (left_out("tcp"), "remove it, or let UCX_TLS have tcp")
        }
        "RNDV_SCHEME" if !transports.cma && settings.rndv_scheme == RndvScheme::Direct => {
            (left_out("cma"), "remove it, or let UCX_TLS have sm")
        }
        "TCP_PORT_RANGE" if *ports.start() != 0 && ports.len() < ranks_on_host() => {
            ("has too few ports for a rank on each processor".into(), "widen it: each worker takes one")
        }
        "LOG_FILE" if !can_log_to(&settings.log_file) => {
            ("cannot be written, so the log goes to stderr".into(), "name a file in a folder that you may write to")
        }
        _ => return None,
    })
}

/// Creates nothing. A folder with a `%` code is not known until a job runs, and passes.
fn can_log_to(name: &str) -> bool {
    let file = Path::new(".").join(name.strip_prefix("file:").unwrap_or(name));
    let folder = file.parent().unwrap_or(&file);
    let is_stream = ["stderr", "stdout"].iter().any(|stream| stream.eq_ignore_ascii_case(name));
    let is_writable = rustix::fs::access(if file.exists() { &file } else { folder }, Access::WRITE_OK).is_ok();
    is_stream || folder.to_string_lossy().contains('%') || (is_writable && !file.is_dir())
}
