//! Finds out what this host lets the tests do, so that a test that cannot run is ignored, with the reason.

#[path = "../gtest/src/network.rs"]
mod network;

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=CI");
    // In CI such a test fails instead, or a green run could have tested nothing.
    let may_ignore = std::env::var_os("CI").is_none();
    for (lack, probe) in [("no_private_network", "true"), ("no_ipv6", "grep -qw lo /proc/net/if_inet6")] {
        println!("cargo::rustc-check-cfg=cfg({lack})");
        let output = network::in_private_network(Command::new("sh").args(["-c", probe])).output();
        if may_ignore && !output.is_ok_and(|output| output.status.success()) {
            println!("cargo::rustc-cfg={lack}");
        }
    }
}
