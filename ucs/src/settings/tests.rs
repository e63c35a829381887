use std::path::Path;

use proptest::prelude::*;
use rstest::rstest;

use super::conf_file::ConfFiles;
use super::*;

/// The settings and warnings that a `ucx.conf` and an environment give under the prefix `MPI`.
fn load(file: &str, environment: &[(&str, &str)]) -> (Result<Settings>, Vec<String>) {
    let mut files = ConfFiles::default();
    files.add(Path::new("ucx.conf"), file);
    let environment = environment.iter().map(|(name, value)| Assignment::new(name, value)).collect();
    let mut warnings = Vec::new();
    let sources = Sources { files: &files, environment };
    (Settings::from_sources(&sources, Some("MPI"), |warning| warnings.push(warning)), warnings)
}

#[track_caller]
fn load_quietly(file: &str, environment: &[(&str, &str)]) -> Settings {
    let (settings, warnings) = load(file, environment);
    assert_eq!(warnings, [""; 0]);
    settings.unwrap()
}

#[track_caller]
fn with(name: &str, value: &str) -> Settings {
    load_quietly("", &[(&format!("UCX_{name}"), value)])
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

#[rstest]
#[case("all", "self shm cma tcp")]
#[case("sm,self", "self shm cma")]
#[case(" SHM , Tcp ,\r", "shm cma tcp")]
#[case("posix", "shm")]
#[case("sysv", "shm")]
#[case("mm,knem", "shm")]
#[case("xpmem", "shm")]
#[case("cma", "shm cma")]
#[case("self", "self")]
#[case("rc_x,dc,ud_v,cuda_copy,rocm,gdr_copy,srd,tcp", "tcp")]
#[case("\\tcp,\\rc_verbs", "tcp")]
#[case("self,tcp:aux,ud:aux", "self")]
#[case("^cma", "self shm tcp")]
#[case("^posix", "self shm cma tcp")]
#[case("^posix,sysv", "self tcp")]
#[case("^mm", "self tcp")]
#[case("^sm", "self tcp")]
#[case("^ tcp, ^self", "shm cma")]
#[case("^ib,knem,xpmem,tcp:aux", "self shm cma tcp")]
#[case("^", "self shm cma tcp")]
#[case(",", "self shm cma tcp")]
fn tls_selects_transports(#[case] list: &str, #[case] expected: &str) {
    let tls = with("TLS", list).tls;
    let Transports { shm, cma, tcp } = tls.transports();
    let chosen = [("self", tls.allows_self()), ("shm", shm), ("cma", cma), ("tcp", tcp)];
    let chosen: Vec<_> = chosen.iter().filter(|(_, on)| *on).map(|(name, _)| *name).collect();
    assert_eq!(chosen.join(" "), expected);
}

#[rstest]
#[case("self,tpc", &["UCX_TLS=self,tpc", "\"tpc\"", "nearest name is tcp"])]
#[case("^cuda_icp", &["\"cuda_icp\"", "nearest name is cuda_ipc"])]
#[case("sm,^cma", &["\"^cma\"", "start of the list"])]
fn an_unknown_transport_gets_one_warning(#[case] list: &str, #[case] parts: &[&str]) {
    let (settings, warnings) = load("", &[("UCX_TLS", list)]);
    assert_eq!(settings.unwrap().tls.to_string(), list);
    assert_eq!(warnings.len(), 1);
    assert_mentions(&warnings[0], parts);
}

#[rstest]
#[case("eth0,eth1", "eth1", true)]
#[case("eth0", "eth01", false)]
#[case("ALL", "lo", true)]
#[case("LO", "lo", true)]
#[case("^docker0, lo", "lo", false)]
#[case("^docker0", "lo", true)]
#[case("^all", "lo", false)]
#[case("mlx5_0", "mlx5_0:1", true)]
#[case("mlx5_0:2", "mlx5_0:1", false)]
#[case("mlx5_[8-10]:1", "mlx5_10:1", true)]
#[case("mlx5_[8-10]:1", "mlx5_7:1", false)]
fn net_devices_selects_devices(#[case] list: &str, #[case] device: &str, #[case] allowed: bool) {
    assert_eq!(with("NET_DEVICES", list).net_devices.allows(device), allowed);
}

#[rstest]
#[case("0", Some(0), Some(0))]
#[case("100b", Some(100), Some(100))]
#[case("8k", Some(8192), Some(8192))]
#[case("1 GB", Some(1 << 30), Some(1 << 30))]
#[case("INF", Some(usize::MAX), Some(usize::MAX))]
#[case("-1", Some(usize::MAX), Some(usize::MAX))]
#[case("intra:1M,inter:auto", Some(1 << 20), None)]
#[case("Inter : 2kb", None, Some(2048))]
#[case("intra:auto,4k", None, Some(4096))]
fn rndv_thresh_reads_sizes(#[case] text: &str, #[case] intra: Option<usize>, #[case] inter: Option<usize>) {
    assert_eq!(with("RNDV_THRESH", text).rndv_thresh, Threshold { intra, inter });
}

#[rstest]
#[case("RNDV_SCHEME", "PUT_ZCOPY", |s: &mut Settings| s.rndv_scheme = RndvScheme::Direct)]
#[case("RNDV_SCHEME", "am", |s: &mut Settings| s.rndv_scheme = RndvScheme::Stream)]
#[case("NET_DEVICES", "^ib[0-1]", |s: &mut Settings| s.net_devices = NameList::Except(vec!["ib0".into(), "ib1".into()]))]
#[case("UNEXPECTED_BUDGET", "inf", |s: &mut Settings| s.unexpected_budget = usize::MAX)]
#[case("SHM_RING_SIZE", "4k", |s: &mut Settings| s.shm_ring_size = 4096)]
#[case("SHM_RING_SIZE", "16M", |s: &mut Settings| s.shm_ring_size = 16 << 20)]
#[case("SHM_RING_BUDGET", "0", |s: &mut Settings| s.shm_ring_budget = 0)]
#[case("TCP_PORT_RANGE", "40000 - 40010", |s: &mut Settings| s.tcp_port_range = 40000..=40010)]
#[case("TCP_PORT_RANGE", "4000", |s: &mut Settings| s.tcp_port_range = 4000..=4000)]
#[case("TCP_PORT_RANGE", "0-2000", |s: &mut Settings| s.tcp_port_range = 1..=2000)]
#[case("TCP_AF_PRIO", "inet6,INET,inet6", |s: &mut Settings| s.tcp_af_prio = vec![Family::Inet6, Family::Inet])]
#[case("TCP_SNDBUF", "1025", |s: &mut Settings| s.tcp_sndbuf = Some(1025))]
#[case("TCP_RCVBUF", "inf", |s: &mut Settings| s.tcp_rcvbuf = Some(i32::MAX as usize))]
#[case("TCP_KEEPIDLE", "1.5m", |s: &mut Settings| s.tcp_keepidle = Some(Duration::from_secs(90)))]
#[case("TCP_KEEPIDLE", "7000000.00us", |s: &mut Settings| s.tcp_keepidle = Some(Duration::from_secs(7)))]
#[case("TCP_KEEPIDLE", "inf", |s: &mut Settings| s.tcp_keepidle = None)]
#[case("TCP_KEEPINTVL", "200ms", |s: &mut Settings| s.tcp_keepintvl = Duration::from_secs(1))]
#[case("TCP_KEEPINTVL", "inf", |s: &mut Settings| s.tcp_keepidle = None)]
#[case("TCP_KEEPCNT", "3", |s: &mut Settings| s.tcp_keepcnt = 3)]
#[case("TCP_KEEPCNT", "inf", |s: &mut Settings| s.tcp_keepidle = None)]
#[case("LOG_LEVEL", "Diag\r", |s: &mut Settings| s.log_level = LogLevel::Diag)]
#[case("LOG_FILE", "Run.%p.log", |s: &mut Settings| s.log_file = "Run.%p.log".into())]
#[case("WARN_UNUSED_ENV_VARS", "OFF", |s: &mut Settings| s.warn_unused_env_vars = false)]
fn a_value_changes_its_field_and_survives_printing(
    #[case] name: &str,
    #[case] value: &str,
    #[case] change: fn(&mut Settings),
) {
    let mut expected = Settings::default();
    change(&mut expected);
    assert_eq!(with(name, value), expected);
    assert_eq!(load_quietly(&expected.print("all", PrintFlags::all()), &[]), expected);
}

#[rstest]
#[case("TLS", "tpc", "nearest name is tcp")]
#[case("TLS", "rc,ud", "`self`, `shm` and `tcp`")]
#[case("TLS", "^all", "no transport")]
#[case("TLS", "^sm,tcp,self", "no transport")]
#[case("NET_DEVICES", "eth[0-4000000000]", "ib[0-3]")]
#[case("RNDV_THRESH", "lots", "8k")]
#[case("RNDV_THRESH", "1.5k", "8k")]
#[case("RNDV_THRESH", "local:1k", "intra:SIZE")]
#[case("RNDV_THRESH", "99999999999T", "too large")]
#[case("RNDV_SCHEME", "fast", "get_zcopy")]
#[case("SHM_RING_SIZE", "4095", "`4K` to `16M`")]
#[case("SHM_RING_SIZE", "inf", "`4K` to `16M`")]
#[case("TCP_PORT_RANGE", "2000-1000", "backwards")]
#[case("TCP_PORT_RANGE", "65536", "not a port")]
#[case("TCP_AF_PRIO", "ipv4", "inet6")]
#[case("TCP_KEEPIDLE", "-1s", "30s")]
#[case("TCP_KEEPINTVL", "600m", "32767s")]
#[case("TCP_KEEPCNT", "0", "127")]
#[case("LOG_LEVEL", "loud", "debug")]
#[case("WARN_UNUSED_ENV_VARS", "maybe", "`y` or `n`")]
fn a_bad_value_is_an_error_with_a_remedy(#[case] name: &str, #[case] value: &str, #[case] remedy: &str) {
    let error = load("", &[(&format!("UCX_{name}"), value)]).0.unwrap_err();
    assert_eq!(error.status, Status::INVALID_PARAM);
    assert_mentions(&error.message, &[&format!("UCX_{name}={value}"), remedy]);

    let mut settings = Settings::default();
    assert_eq!(settings.set(name, value), Err(error));
    assert_eq!(settings, Settings::default());
}

#[rstest]
fn an_empty_or_auto_value_is_the_default(#[values("", " \r", "Auto")] value: &str) {
    for setting in TABLE {
        assert_eq!(with(setting.name, value), Settings::default(), "{}", setting.name);
    }
    let mut settings = with("TLS", "tcp");
    settings.set("TLS", value).unwrap();
    assert_eq!(settings, Settings::default());
}

#[rstest]
#[case::file("UCX_TCP_KEEPCNT=1", &[], 1)]
#[case::later_line("UCX_TCP_KEEPCNT=1\nUCX_TCP_KEEPCNT=2", &[], 2)]
#[case::environment("UCX_TCP_KEEPCNT=bad", &[("UCX_TCP_KEEPCNT", "3")], 3)]
#[case::prefix("", &[("MPI_UCX_TCP_KEEPCNT", "4"), ("UCX_TCP_KEEPCNT", "3")], 4)]
#[case::prefix_in_file("MPI_UCX_TCP_KEEPCNT=5", &[("UCX_TCP_KEEPCNT", "3")], 5)]
#[case::other_prefix("", &[("OSHMEM_UCX_TCP_KEEPCNT", "4"), ("UCX_TCP_KEEPCNT", "3")], 3)]
fn the_strongest_value_wins(#[case] file: &str, #[case] environment: &[(&str, &str)], #[case] expected: u32) {
    assert_eq!(load_quietly(file, environment).tcp_keepcnt, expected);
}

#[rstest]
fn ucx_settings_without_meaning_are_accepted(
    #[values("MEMTYPE_CACHE", "RNDV_FRAG_MEM_TYPE", "MM_FIFO_ELEM_SIZE", "TCP_TX_SEG_SIZE", "IB_GID_INDEX")] name: &str,
) {
    let mut settings = Settings::default();
    settings.set(name, "7").unwrap();
    assert_eq!(settings.without_effect, [(name.to_owned(), "7".to_owned())].into());
    assert_eq!(with(name, "7"), settings);
}

#[rstest]
#[case::inherited(&["IB_SL", "RC_SL", "RC_MLX5_SL", "DC_MLX5_TM_ENABLE", "SM_BW", "MAX_NUM_EPS"], true)]
#[case::gpu(&["CUDA_IPC_CACHE", "ROCM_COPY_D2H_THRESH", "GDR_COPY_RCACHE_OVERHEAD"], true)]
#[case::older(&["IB_REG_METHODS", "SOCKADDR_CM_ENABLE", "MEM_MMAP_RELOC"], true)]
#[case::wrong_transport(&["TCP_SL", "UD_TM_ENABLE", "SL", "IB_", ""], false)]
fn ucx_names_are_products_of_prefixes_and_endings(#[case] names: &[&str], #[case] known: bool) {
    for name in names {
        assert_eq!(ucx_names::contains(name), known, "{name}");
    }
}

#[rstest]
#[case("UCX_RNDV_TRESH", "UCX_RNDV_THRESH ")]
#[case("UCX_tls", "UCX_TLS ")]
#[case("UCX_IB_GID_IDX", "UCX_IB_GID_INDEX ")]
#[case("MPI_UCX_NET_DEVICE", "MPI_UCX_NET_DEVICES ")]
fn a_misspelt_name_gets_one_warning_unless_silenced(#[case] name: &str, #[case] nearest: &str) {
    let (settings, warnings) = load("", &[(name, "1"), ("UCX_HOME", "/opt/ucx")]);
    assert_eq!(settings.unwrap(), Settings::default());
    assert_eq!(warnings.len(), 1);
    assert_mentions(&warnings[0], &[name, nearest]);
    load_quietly("", &[(name, "1"), ("UCX_WARN_UNUSED_ENV_VARS", "n")]);
}

#[rstest]
#[case("RNDV_TRESH", "RNDV_THRESH")]
#[case("UCX_TLS", "nearest name is")]
#[case("LOG_FILE", "environment")]
fn set_refuses(#[case] name: &str, #[case] remedy: &str) {
    let error = Settings::default().set(name, "1").unwrap_err();
    assert_eq!(error.status, Status::INVALID_PARAM);
    assert_mentions(&error.message, &[name, remedy]);
}

#[test]
fn a_file_is_read_as_people_save_it() {
    let file = "\u{feff}# site\r\n\r\n  UCX_TLS = tcp,self  ; no RDMA\r\n;UCX_TCP_KEEPCNT=1\r\n[More]\r\n\
                UCX_RNDV_THRESH: intra:1k # tuned\r\nUCX_LOG_FILE=run#1.log";
    let settings = load_quietly(file, &[]);
    let environment = [("UCX_TLS", "tcp,self"), ("UCX_RNDV_THRESH", "intra:1k"), ("UCX_LOG_FILE", "run#1.log")];
    assert_eq!(settings, load_quietly("", &environment));
}

#[test]
fn a_section_for_some_machines_is_skipped() {
    let file = "[A]\nCPU model=Grace\nUCX_BCOPY_BW=1MBs\nUCX_TLS=tcp\n[B]\nUCX_TCP_KEEPCNT=3\n";
    let (settings, warnings) = load(file, &[]);
    assert_eq!(settings.unwrap(), with("TCP_KEEPCNT", "3"));
    assert_eq!(warnings.len(), 1);
    assert_mentions(&warnings[0], &["UCX_TLS=tcp in ucx.conf:4"]);
}

#[rstest]
fn a_mistake_in_a_file_is_reported_with_its_line(
    #[values("UCX_TLS tcp", "export UCX_TLS=tcp", "UCX_TSL=tcp", "UCX_TLS=tpc")] line: &str,
) {
    let (settings, mut messages) = load(&format!("\n{line}\n"), &[]);
    messages.extend(settings.err().map(|error| error.message));
    assert_eq!(messages.len(), 1);
    assert_mentions(&messages[0], &["ucx.conf:2"]);
}

#[test]
fn printing_follows_the_flags() {
    let settings = load_quietly("", &[("UCX_TLS", "tcp"), ("UCX_IB_SL", "1")]);
    let plain = settings.print("Title", PrintFlags::CONFIG);
    assert!(plain.starts_with("UCX_TLS=tcp\nUCX_NET_DEVICES=all\n"));
    assert_eq!(plain.lines().count(), TABLE.len());
    assert!(plain.lines().all(|line| line.starts_with("UCX_") && line.contains('=')));

    let print = |flags| settings.print("Title", PrintFlags::CONFIG | flags);
    assert_eq!(print(PrintFlags::HIDDEN), format!("{plain}UCX_IB_SL=1\n"));
    assert_eq!(print(PrintFlags::HEADER), format!("#\n# Title\n#\n\n{plain}"));
    assert!(print(PrintFlags::COMMENT_DEFAULT).starts_with("UCX_TLS=tcp\n# UCX_NET_DEVICES=all\n"));
    assert!(print(PrintFlags::DOC).starts_with("#\n# The transports that may be used.\n#\n# syntax:    `all`"));
    assert_eq!(settings.print("Title", PrintFlags::DOC), "");
    assert_eq!(settings.print_matching("Title", PrintFlags::CONFIG, "_TLS"), "UCX_TLS=tcp\n");
}

proptest! {
    #[test]
    fn what_is_accepted_prints_back_to_itself(value in "([0-9]{1,20}|[-,:^. kmsé\\[\\]\\\\]|inf|e9|intra|inet|tcp|all){0,5}") {
        for setting in TABLE {
            if let (Ok(settings), _) = load("", &[(&format!("UCX_{}", setting.name), &value)]) {
                prop_assert_eq!(load(&settings.print("", PrintFlags::CONFIG), &[]).0, Ok(settings));
            }
        }
    }
}

#[rstest]
fn every_kind_of_line_end_gives_the_same_lines(#[values("\n", "\r\n", "\r")] end: &str) {
    let (settings, warnings) = load(&["# comment", "UCX_TLS=tcp", "UCX_TSL=sm", ""].join(end), &[]);
    assert_eq!(settings.unwrap().tls.to_string(), "tcp");
    assert_mentions(&warnings[0], &["UCX_TSL in ucx.conf:3"]);
}
