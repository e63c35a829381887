//! The transports that a job would get, and why it would not get each other one.

use rucx_ucs::settings::{NameList, Settings};
use rucx_uct::Resources;

use super::probe::Trial;
use super::report::{Level, Report};

/// Returns a trial for each usable transport.
pub fn check(settings: &Settings, report: &mut Report) -> Vec<Trial> {
    let (tls, allowed) = (&settings.tls, settings.tls.transports());
    let left_out = |report: &mut Report, name| {
        let remedy = format!("let UCX_TLS have {name}, or remove the setting");
        report.add(Level::Note, format_args!("{name}: UCX_TLS={tls} leaves it out"), remedy);
    };
    let mut usable = vec![Trial::Itself];
    report.ok("self: from a worker to itself");
    if allowed.shm {
        report.ok("shm: between one user's processes on this host");
        usable.push(Trial::Shm);
    } else {
        left_out(report, "shm");
    }
    if !allowed.tcp {
        left_out(report, "tcp");
    } else if check_interfaces(settings, report) {
        usable.push(Trial::Tcp);
    }
    report.add(Level::Note, "rc, dc, ud: RDMA is not in this build", "use tcp, which also runs over IPoIB and RoCE");
    report.add(Level::Note, "cuda, rocm, ze: GPUs are not in this build", "send from and receive into host memory");
    if usable == [Trial::Itself] {
        let finding = format!("UCX_TLS={tls} leaves no transport between processes that this host can serve");
        report.add(Level::Problem, finding, "for a job on one host, set UCX_TLS=sm,self");
    }
    usable
}

/// Returns whether TCP can use any.
fn check_interfaces(settings: &Settings, report: &mut Report) -> bool {
    let survey = match Resources::survey_interfaces(settings) {
        Ok(survey) => survey,
        Err(why) => {
            report.relay(Level::Problem, &format!("tcp: {why}"));
            return false;
        }
    };
    let (asked_for, listed) = match &settings.net_devices {
        NameList::All => (false, &[][..]),
        NameList::Only(listed) => (true, &listed[..]),
        NameList::Except(listed) => (false, &listed[..]),
    };
    for (name, verdict) in &survey {
        match verdict {
            Ok(addresses) => {
                let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
                report.ok(format_args!("tcp on {name}: {}", addresses.join(", ")));
            }
            Err(why) if asked_for && settings.net_devices.allows(name) => {
                report.relay(Level::Problem, &format!("tcp on {name}: UCX_NET_DEVICES names it, but {why}"));
            }
            Err(why) => report.relay(Level::Note, &format!("tcp on {name}: {why}")),
        }
    }
    for missing in listed.iter().filter(|item| !survey.keys().any(|name| NameList::stands_for(item, name))) {
        report.add(
            if asked_for { Level::Problem } else { Level::Note },
            format_args!("UCX_NET_DEVICES names {missing}, which is no network interface of this host"),
            format_args!("choose from {}", survey.keys().map(String::as_str).collect::<Vec<_>>().join(", ")),
        );
    }
    let mut addresses = survey.values().flatten().flatten().peekable();
    let any = addresses.peek().is_some();
    if addresses.all(|address| address.is_loopback()) {
        let remedy = "for a job on several hosts, make an interface other than lo usable";
        report.add(Level::Note, "tcp: no usable interface leads to other hosts", remedy);
    }
    any
}
