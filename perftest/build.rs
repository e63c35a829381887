//! Finds out what this host lets the tests do, so that a test that cannot run is ignored, with the reason.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=CI");
    // In CI such a test fails instead, or a green run could have tested nothing.
    let may_ignore = std::env::var_os("CI").is_none();
    let ipv6 = "grep -qx 0 /proc/sys/net/ipv6/conf/lo/disable_ipv6";
    let second_user = "setpriv --reuid=65534 true";
    for (lack, probe) in [("no_private_network", "true"), ("no_ipv6", ipv6), ("no_second_user", second_user)] {
        println!("cargo::rustc-check-cfg=cfg({lack})");
        // Anyone but root needs a user namespace too.
        let succeeds = |flags| {
            Command::new("unshare").args([flags, "sh", "-c", probe]).output().is_ok_and(|it| it.status.success())
        };
        if may_ignore && !["-n", "-rn"].into_iter().any(succeeds) {
            println!("cargo::rustc-cfg={lack}");
        }
    }
}
