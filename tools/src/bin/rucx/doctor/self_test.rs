//! Sends real messages over each usable transport.

use std::time::Duration;

use rucx_ucp::Settings;
use rucx_uct::Resources;

use super::probe::{Failure, Trial};
use super::report::{Level, Report};

pub fn check(settings: &Settings, usable: &[Trial], limit: Duration, report: &mut Report) {
    for &trial in usable {
        if trial == Trial::Tcp && !has_loopback(settings) {
            let finding = "tcp: not tested, since lo has no address that it may use";
            report.add(Level::Warning, finding, "run `ip link set lo up`, and check UCX_TCP_AF_PRIO");
            continue;
        }
        let (way, stuck) = match trial {
            Trial::Itself => ("within a process", ""),
            Trial::Tcp => ("between two processes, on lo", "check that no firewall drops traffic on lo, or "),
            _ => ("between two processes", ""),
        };
        match trial.run(limit) {
            Ok(()) => report.ok(format_args!("{trial}: short and long messages arrived intact {way}")),
            Err(Failure::TimedOut | Failure::PartnerLeft) => report.add(
                Level::Problem,
                format_args!("{trial}: the messages did not arrive within {limit:?}"),
                format_args!("{stuck}on a busy host, give a longer --timeout"),
            ),
            Err(Failure::KilledBySeccomp) => report.add(
                Level::Problem,
                format_args!("{trial}: a seccomp filter killed the process"),
                "allow the system call that the kernel's audit log names",
            ),
            Err(Failure::Other(why) | Failure::CallBlocked(why) | Failure::AttachDenied(why)) => {
                report.relay(Level::Problem, &format!("{trial}: {why}"));
            }
        }
    }
}

fn has_loopback(settings: &Settings) -> bool {
    let everywhere = Settings { net_devices: Settings::default().net_devices, ..settings.clone() };
    Resources::survey_interfaces(&everywhere).is_ok_and(|survey| survey.get("lo").is_some_and(Result::is_ok))
}
