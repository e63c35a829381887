//! Finds out what this host lets the tests do, so that a test that cannot run is ignored, with the reason.

#[path = "src/network.rs"]
mod network;

use std::process::Command;

fn succeeds_in_private_network(program: &str, arguments: &[&str]) -> bool {
    let mut command = Command::new(program);
    network::in_private_network(command.args(arguments)).output().is_ok_and(|output| output.status.success())
}

fn main() {
    println!("cargo::rerun-if-changed=src/network.rs");
    println!("cargo::rerun-if-env-changed=CI");
    let probes: [(&str, &str, &[&str]); 4] = [
        ("no_private_network", "true", &[]),
        ("no_containers", "unshare", &["-ipf", "--mount-proc", "unshare", "-r", "true"]),
        ("no_ipv6", "grep", &["-qw", "lo", "/proc/net/if_inet6"]),
        ("no_second_user", "setpriv", &["--reuid=65534", "true"]),
    ];
    // In CI such a test fails instead, or a green run could have tested nothing.
    let may_ignore = std::env::var_os("CI").is_none();
    for (lack, program, arguments) in probes {
        println!("cargo::rustc-check-cfg=cfg({lack})");
        if may_ignore && !succeeds_in_private_network(program, arguments) {
            println!("cargo::rustc-cfg={lack}");
        }
    }
}
