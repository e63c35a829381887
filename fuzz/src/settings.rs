//! Settings. An input is the text of a `ucx.conf`, and after a null the environment, one variable to a line.

use rucx_ucs::Status;
use rucx_ucs::settings::fuzzing::load;
use rucx_ucs::settings::{NameList, PrintFlags, Settings};

use crate::heap::Meter;

pub fn run(input: &[u8]) -> bool {
    let meter = Meter::start();
    let text = String::from_utf8_lossy(input);
    let (conf, environment) = text.split_once('\0').unwrap_or((&text, ""));
    let mut environment: Vec<_> = environment.lines().filter_map(|line| line.split_once('=')).collect();
    // The search for a misspelt name's nearest takes a hundred times as long as all the rest.
    if !crc32fast::hash(input).is_multiple_of(256) {
        environment.push(("UCX_WARN_UNUSED_ENV_VARS", "n"));
    }
    let loaded = load(conf, &environment, Some("MPI"));
    match &loaded {
        Err(error) => assert_eq!(error.status, Status::INVALID_PARAM),
        Ok(settings) => {
            settings.net_devices.allows("eth0");
            settings.tls.transports();
            settings.print("All", PrintFlags::all());
            if names_only_devices(&settings.net_devices) {
                assert_survives_printing(settings);
            }
        }
    }
    meter.assert_peak_within(64 << 20);
    loaded.is_ok()
}

/// The syntax has no quoting, so a name such as `^a` or `auto` cannot be printed. No device has one.
fn names_only_devices(list: &NameList) -> bool {
    let (NameList::Only(names) | NameList::Except(names)) = list else { return true };
    names.iter().all(|name| !name.contains(['^', '[']) && !name.eq_ignore_ascii_case("auto"))
}

/// It is read back as variables, which may hold what a line of a file cannot, such as the start of a comment.
fn assert_survives_printing(settings: &Settings) {
    let printed = settings.print("", PrintFlags::CONFIG);
    let lines: Vec<_> = printed.lines().filter_map(|line| line.split_once('=')).collect();
    let expected = Settings { without_effect: Default::default(), ..settings.clone() };
    assert_eq!(load("", &lines, None), Ok(expected), "what is printed means something else:\n{printed}");
}

pub fn seeds() -> Vec<Vec<u8>> {
    let defaults = Settings::default().print("", PrintFlags::CONFIG);
    let written = [
        "\u{feff}[all]\nUCX_TLS = ^tcp,ud ; comment\n[some]\nCPU vendor=x\nUCX_TLS: sm\n# comment\nUCX_IB_SL=1",
        "UCX_NET_DEVICES=eth0,ib[0-3]:1\nUCX_TLS=sm,self,cuda_copy,rc:aux\nUCX_TSL=all\nstray words",
        "\0UCX_RNDV_THRESH=intra:8k,inter:inf\nMPI_UCX_RNDV_THRESH=1mb\nUCX_RNDV_SCHEME=get_zcopy",
        "\0UCX_TCP_PORT_RANGE=40000-40999\nUCX_TCP_KEEPIDLE=1.5m\nUCX_TCP_KEEPCNT=inf\nUCX_TCP_SNDBUF=4M",
    ];
    defaults.lines().chain(written).map(Vec::from).collect()
}
