//! The real binary, in a network of its own. These check what it prints and how it fails, and never its speed.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rstest::rstest;
use rucx_gtest::{in_private_network, run};

/// `serve` returns when the server listens. `reap` waits for it, and prints the rest of its output and its status.
const FUNCTIONS: &str = r#"
serve() {
    mkfifo server.out
    "$PERFTEST" "$@" >server.out 2>&1 &
    server=$!
    exec 3<server.out
    read -r <&3
}
reap() { sed 's/^/server: /' <&3; wait $server; echo "server status $?"; }
perftest() { "$PERFTEST" "$@"; echo "status $?"; }
"#;

const COLUMNS: &str = "iterations,50.0_percentile_lat,avg_lat,overall_lat,avg_bw,overall_bw,avg_mr,overall_mr";

/// The output of `script`, run in a new folder with `files`.
fn shell(files: &[(&str, &str)], script: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new("bash");
    command.arg("-c").arg(format!("{FUNCTIONS}{script}")).current_dir(&folder).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("PERFTEST", env!("CARGO_BIN_EXE_ucx_perftest"));
    run(in_private_network(&mut command), Duration::from_secs(40)).expect_success()
}

#[track_caller]
fn assert_has(output: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(output.contains(part), "{part:?} is not in:\n{output}"));
}

const MESSAGES: &str = "tag_lat tag_bw tag_sync_lat tag_sync_bw ucp_am_lat ucp_am_bw";
const BYTES: &str = "ucp_put_lat ucp_put_bw ucp_get stream_lat stream_bw";
const ATOMICS: &str = "ucp_add ucp_fadd ucp_swap ucp_cswap";

#[rstest]
#[case::plain(&[MESSAGES, BYTES, ATOMICS], "", 40)]
#[case::asleep(&[MESSAGES, BYTES, ATOMICS], "-E sleep -O 5", 40)]
#[case::threads(&[MESSAGES, BYTES, ATOMICS], "-T 3 -I -s 4 -e -V -M serialized", 120)]
#[case::shared(&[MESSAGES, BYTES, ATOMICS], "-T 3 -M multi -C", 120)]
#[case::empty(&[MESSAGES], "-s 0 -C -H 100", 40)]
#[case::unexpected(&[MESSAGES, BYTES], "-U -C -r recv_data -s 3000", 40)]
#[case::long(&[MESSAGES, BYTES], "-s 1m -w 0 -H 8", 40)]
#[case::pieces(&[MESSAGES, BYTES], "-D iov,iov -s 16,0,40k:3", 40)]
#[case::strided(&[MESSAGES, BYTES], "-D iov,iov -s 16,0,40k:3 -i 64k", 40)]
#[case::target_away(&[MESSAGES, BYTES, ATOMICS], "-o", 40)]
#[case::targets_away(&[BYTES, ATOMICS], "-o -T 2 -M multi", 80)]
#[case::gathered(&[MESSAGES, BYTES], "-D iov -s 1,2", 40)]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn every_test_runs_in_every_mode(
    #[values("shm", "tcp", "self")] transport: &str,
    #[case] tests: &[&str],
    #[case] mode: &str,
    #[case] iterations: u32,
) {
    let tests: Vec<_> = tests.iter().flat_map(|names| names.split(' ')).collect();
    let lines: String = tests.iter().map(|test| format!("{test} -t {test}\n")).collect();
    let flags = "-n 40 -w 9 -fX -b tests -b modes";
    let script = match transport {
        "self" => format!("perftest -l {flags}"),
        _ => format!("export UCX_TLS={transport}; serve -p 99; perftest 127.0.0.1 -p 99 {flags}; reap"),
    };
    let output = shell(&[("tests", &lines), ("modes", &format!("mode {mode}"))], &script);
    let rows = output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let results = rows.filter(|row| row.len() == 10 && row[9] == transport).map(|row| row[..2].join(" "));
    assert!(results.eq(tests.iter().map(|test| format!("{test}/mode {iterations}"))), "{output}");
    assert_has(&output, &["\nstatus 0"]);
    assert!(transport == "self" || output.contains("server status 0"), "{output}");
}

#[test]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn the_server_shows_the_clients_parameters() {
    let output = shell(&[], "serve; perftest 127.0.0.1 -t ucp_get -s 1k:3,5 -O 5 -n 10; reap");
    assert_has(&output, &["get latency", "Message size: 3077 ", "Window size:  5 ", "server status 0"]);
}

#[test]
#[cfg_attr(no_ipv6, ignore = "this user cannot make a network namespace with IPv6")]
fn the_control_socket_may_be_ipv6() {
    let output = shell(&[], "serve -6; perftest ::1 -6 -t tag_lat -n 1000 -N -R 99; reap");
    let heading = "|    Stage     | # iterations | 99.0%ile | average | overall |  average |  overall |";
    assert_has(&output, &[heading, "Final:                 1,000 ", "from [::1]:", "\nstatus 0", "server status 0"]);
}

#[rstest]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn the_columns_agree_with_each_other(#[values("tag_lat", "tag_bw")] test: &str) {
    let output = shell(&[], &format!("perftest -l -t {test} -s 64k -n 77 -vf"));
    let [heading, row, "status 0"] = output.lines().collect::<Vec<_>>()[..] else { panic!("{output}") };
    assert_eq!(heading, COLUMNS);
    let row: Vec<f64> = row.split(',').map(|field| field.parse().unwrap()).collect();
    let [77.0, _, _, microseconds, _, mebibytes, _, rate] = row[..] else { panic!("{output}") };
    assert!((rate * microseconds / 1e6 - 1.0).abs() < 0.05 && (rate / 16.0 / mebibytes - 1.0).abs() < 0.05, "{output}");
}

#[test]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn a_batch_file_may_be_untidy_and_its_names_stay_text() {
    let file = "\u{feff}# sizes\r\n\r\n \t\r\n  a,\"b\"\t-t  TAG_Lat -n 11 # why\r=1+1 -t tag_bw";
    let output = shell(&[("my,tests", file)], "perftest -l -n 22 -vf -b ./my,tests");
    assert_has(&output, &[&format!("\"my,tests\",{COLUMNS}\n\"a,\"\"b\"\"\",11,"), "\n'=1+1,22,", "status 0"]);
}

#[rstest]
#[case("ok -t tag_lat\n\nbad -t tag_lat -s x", "tests:3: invalid value 'x'")]
#[case("-t tag_lat", "tests:1: the line starts with -t")]
#[case("two words -t tag_lat", "tests:1: unexpected argument 'words'")]
#[case("\nuntyped -s 8", "tests:2: no test is chosen")]
#[case("odd -t ucp_add -s 3", "tests:1: an atomic cannot have 3 bytes")]
#[case("# nothing", "tests has no tests")]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn a_bad_batch_line_is_named_before_anything_runs(#[case] file: &str, #[case] message: &str) {
    let output = shell(&[("tests", file)], "perftest -l -b tests");
    assert_has(&output, &[message, "status 1"]);
    assert_eq!(output.lines().count(), 2, "{output}");
}

#[rstest]
#[case("-l -t put_lat", "tests of its transport layer are not supported", 2)]
#[case("-l -t tag_lat -s 8:5000", "give 1 to 4096 pieces", 2)]
#[case("-l -t tag_lat -s 99999999g", "too large for this host's memory", 1)]
#[case("-l -t tag_lat -a cuda", "-a is not supported", 1)]
#[case("-l -t tag_lat -n 1 -z", "-z has no effect on these tests; shm and tcp", 0)]
#[case("-l -t tag_lat -D iov -s 8,16 -i 12", "-i 12 would overlap the pieces; use at least 16", 1)]
#[case("-l -t tag_lat -D iov -s 8:4096 -i 99999999g", "too large for this host's memory", 1)]
#[case("-l -t tag_lat -T 0", "-T 0 is out of range", 1)]
#[case("-l -t tag_lat -D zcopy", "use contig or iov", 2)]
#[case("-l -t ucp_add -D iov", "an atomic cannot be in pieces", 1)]
#[case("-l -t ucp_put_lat -s 0", "use -s 1 or more", 1)]
#[case("-l -t ucp_am_lat -H 1g", "too long for a header", 1)]
#[case("-l -t tag_lat -M multi -E sleep", "a shared worker cannot sleep", 1)]
#[case("-l -t tag_lat -m cuda", "-m cuda is not supported", 1)]
#[case("-l -t tag_lat -c 1023", "cannot run on CPUs", 1)]
#[case("-l -t tag_bw -n 1 -W 4", "-W has no effect on these tests; -O", 0)]
#[case("--sweep -s 8", "cannot be used with", 2)]
#[case("127.0.0.1 -t tag_lat", "cannot connect to 127.0.0.1:13337", 1)]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn what_cannot_be_done_is_said(#[case] arguments: &str, #[case] message: &str, #[case] status: u8) {
    assert_has(&shell(&[], &format!("perftest {arguments}")), &[message, &format!("status {status}")]);
}

#[rstest]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn a_killed_side_ends_the_other(
    #[values("shm", "tcp")] transport: &str,
    #[values("tag_lat", "tag_bw -s 1m", "ucp_put_lat", "ucp_fadd -o", "stream_lat -E sleep")] test: &str,
    #[values("client", "server")] victim: &str,
) {
    // The first interim line shows that the traffic flows.
    let script = format!(
        r#"export UCX_TLS={transport}; serve; mkfifo client.out
        "$PERFTEST" 127.0.0.1 -t {test} -n 0 >client.out 2>&1 & client=$!
        {{ grep -m1 'thread 0'; kill -9 ${victim}; sed 's/^/client: /'; }} <client.out
        wait $client; echo "client status $?"; reap"#
    );
    let survivor = if victim == "client" { "server" } else { "client" };
    let expected = ["[thread 0]", &format!("{survivor}: ucx_perftest: "), &format!("{survivor} status 1\n")];
    assert_has(&shell(&[], &script), &expected);
}

#[test]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn sides_without_a_common_transport_both_fail() {
    let output = shell(&[], "UCX_TLS=shm serve; UCX_TLS=tcp perftest 127.0.0.1 -t tag_lat; reap");
    assert_has(&output, &["the server failed: ", "UCX_TLS", "\nstatus 1", "server status 1"]);
}

#[rstest]
#[case::endless_line("head -c 70000 /dev/zero", "cannot understand the client")]
#[case::size(&start(u64::MAX, 1), "too large for this host's memory")]
#[case::window(&start(8, 0), "-O 0 is out of range")]
#[case::address(&start(8, 1), "address")]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn the_server_checks_what_it_is_sent(#[case] writer: &str, #[case] message: &str) {
    let output = shell(&[], &format!("serve; exec 4<>/dev/tcp/127.0.0.1/13337; {writer} >&4; reap"));
    assert_has(&output, &[message, "server status 1\n"]);
}

/// A command that prints a request for a test.
fn start(size: u64, window: u64) -> String {
    let fixed = r#""test":{"kind":"Tag","pattern":"Stream"},"iterations":1,"warm_up":0,"wildcard":false"#;
    let modes = r#""unexpected":false,"takes_stream_data":false,"wakeup":false,"sleeps":false,"threads":1,"shares_worker":false"#;
    let layout = r#""layouts":["Contig","Contig"],"header_size":0,"stride":0,"target_is_away":false"#;
    let params = format!(r#"{{{fixed},{modes},{layout},"sizes":[{size}],"window":{window}}}"#);
    format!(r#"echo '{{"Start":{{"params":{params},"address":[1,2]}}}}'"#)
}

#[rstest]
#[case("all", &["shm", "tcp"])]
#[case("^shm", &["tcp"])]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn a_sweep_covers_each_allowed_transport_and_size(#[case] tls: &str, #[case] transports: &[&str]) {
    // `cat` ends only when no process is left that has the pipe.
    let output = shell(&[], &format!("UCX_TLS={tls} perftest --sweep -v 2>&1 | cat"));
    let mut lines = output.lines();
    assert_eq!(lines.next(), Some("transport,bytes,median_us,p99_us,mib_per_s,messages_per_s"));
    for (transport, bits) in transports.iter().flat_map(|transport| (3..=22).map(move |bits| (transport, bits))) {
        let figures = lines.next().and_then(|line| line.strip_prefix(&format!("{transport},{},", 1 << bits)));
        let figures: Vec<f64> = figures.expect(&output).split(',').map(|field| field.parse().unwrap()).collect();
        assert!(figures.len() == 4 && 0.0 < figures[0] && figures[0] <= figures[1], "{output}");
        assert!(figures.iter().all(|figure| figure.is_finite()), "{output}");
    }
    assert_eq!(lines.collect::<Vec<_>>(), ["status 0"]);
}

#[test]
#[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
fn a_killed_sweep_leaves_no_process() {
    // `cat` ends only when the second process, which shares the pipe as its standard error, has gone too.
    let script = r#"mkfifo out; "$PERFTEST" --sweep >out 2>&1 & { grep -m1 ^shm; kill -9 $!; cat; } <out"#;
    assert_has(&shell(&[], script), &[" 8 B "]);
}
