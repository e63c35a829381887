//! `ucx_info`, as scripts use it.

use std::process::{Command, Output};

use rstest::rstest;

fn ucx_info(options: &str, environment: &[(&str, &str)]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucx_info"));
    command.args(options.split_whitespace()).env_clear().envs(environment.iter().copied()).output().unwrap()
}

#[rstest]
#[case("-v", "# Library version: 1.22.0")]
#[case("-v", concat!("# Implementation: rucx ", env!("CARGO_PKG_VERSION")))]
#[case("-c", "UCX_TLS=tcp,self")]
#[case("-vc", "UCX_NET_DEVICES=all")]
#[case("-cC", "# UCX_NET_DEVICES=all")]
#[case("-ca", "UCX_IB_SL=1")]
#[case("-f", "# The transports that may be used.")]
fn the_output_has_the_line(#[case] options: &str, #[case] line: &str) {
    let output = ucx_info(options, &[("UCX_TLS", "tcp,self"), ("UCX_IB_SL", "1")]);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert!(str::from_utf8(&output.stdout).unwrap().lines().any(|printed| printed == line), "{output:?}");
}

#[rstest]
#[case("-d", &["self", "shm", "tcp"])]
#[case("-d -t shm", &["shm"])]
#[case("-d -D net", &["tcp"])]
fn devices_are_listed_whatever_the_settings_allow(#[case] options: &str, #[case] expected: &[&str]) {
    let text = String::from_utf8(ucx_info(options, &[("UCX_TLS", "self")]).stdout).unwrap();
    let mut transports: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("#      Transport: ")).collect();
    transports.sort_unstable();
    transports.dedup();
    assert_eq!(transports, expected);
    assert_eq!(text.contains("#      Transport: tcp\n#         Device: lo\n"), expected.contains(&"tcp"));
}

#[test]
fn a_filter_leaves_only_matching_settings() {
    assert_eq!(ucx_info("-c -F SNDBUF", &[]).stdout, b"UCX_TCP_SNDBUF=auto\n");
}

#[rstest]
#[case("-c", "UCX_RNDV_THRESH=lots")]
#[case("", "Usage")]
#[case("-a", "Usage")]
fn a_mistake_fails_with_a_message(#[case] options: &str, #[case] message: &str) {
    let output = ucx_info(options, &[("UCX_RNDV_THRESH", "lots")]);
    assert!(!output.status.success() && str::from_utf8(&output.stderr).unwrap().contains(message), "{output:?}");
}
