//! The logger and the real environment. Both belong to a process, so each test runs in one of its own.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::{env, fs, process, thread};

use rstest::rstest;
use rucx_ucs::logging;
use rucx_ucs::settings::Settings;
use tempfile::TempDir;

struct Child {
    pid: u32,
    stdout: String,
    stderr: String,
    /// Its working folder.
    folder: TempDir,
}

/// Runs `body` in a copy of the current test that has only the given environment and files.
fn in_child(environment: &[(&str, &[u8])], files: &[(&str, &str)], body: fn()) -> Child {
    if env::var_os("IS_CHILD").is_some() {
        body();
        process::exit(0);
    }
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .current_dir(&folder)
        .env_clear()
        .env("IS_CHILD", "1")
        .envs(environment.iter().map(|(name, value)| (name, OsStr::from_bytes(value))))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id();
    let output = child.wait_with_output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{stdout}{stderr}");
    Child { pid, stdout, stderr, folder }
}

fn log_at_every_level() {
    logging::init();
    logging::init();
    for level in log::Level::iter() {
        log::log!(target: "rucx_ucp::worker", level, "hello");
    }
}

fn host() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim().split('.').next().unwrap().to_owned()
}

#[rstest]
#[case("", 2)]
#[case("fatal", 0)]
#[case("ERROR", 1)]
#[case("diag", 3)]
#[case("info", 3)]
#[case("debug", 4)]
#[case("trace", 5)]
#[case("poll", 5)]
#[case("nonsense", 2)]
fn the_level_limits_what_is_logged(#[case] level: &str, #[case] lines: usize) {
    let child = in_child(&[("UCX_LOG_LEVEL", level.as_bytes())], &[], log_at_every_level);
    assert_eq!(child.stderr.lines().count(), lines, "{}", child.stderr);
}

#[test]
fn a_line_has_time_host_pid_and_level() {
    let child = in_child(&[], &[], log_at_every_level);
    let (time, rest) = child.stderr.lines().next().unwrap().split_once(' ').unwrap();
    assert!(time.trim_matches(['[', ']']).parse::<f64>().unwrap() > 1e9);
    assert_eq!(rest, format!("[{}:{}] rucx ERROR hello", host(), child.pid));
}

#[test]
fn the_log_can_go_to_stdout() {
    let child = in_child(&[("UCX_LOG_FILE", b"stdout")], &[], log_at_every_level);
    assert!(child.stdout.contains("rucx WARN  hello\n"));
    assert_eq!(child.stderr, "");
}

#[test]
fn a_log_file_is_named_from_its_template() {
    let environment: [(_, &[u8]); 2] = [("UCX_LOG_FILE", b"file:%h_%p_%u_%x%_%t_%c"), ("USER", b"ada")];
    let child = in_child(&environment, &[], log_at_every_level);
    let file = fs::read_dir(&child.folder).unwrap().next().unwrap().unwrap();
    let name = file.file_name().into_string().unwrap();
    let time_and_cpu = name.strip_prefix(&format!("{}_{}_ada_%x%_", host(), child.pid)).unwrap();
    assert_eq!(time_and_cpu.replace(|c: char| c.is_ascii_digit(), ""), "-----_");
    assert_eq!(fs::read_to_string(file.path()).unwrap().lines().count(), 2);
    assert_eq!(child.stderr, "");
}

#[test]
fn a_log_file_is_appended_to() {
    let child = in_child(&[], &[("ucx.conf", "UCX_LOG_FILE=log"), ("log", "earlier\n")], log_at_every_level);
    let log = fs::read_to_string(child.folder.path().join("log")).unwrap();
    assert!(log.starts_with("earlier\n") && log.ends_with("hello\n"), "{log}");
}

#[test]
fn a_log_file_that_cannot_be_opened_gives_way_to_stderr() {
    let child = in_child(&[("UCX_LOG_FILE", b"missing/log")], &[], log_at_every_level);
    assert!(child.stderr.contains("cannot open UCX_LOG_FILE=missing/log: No such file"));
    assert!(child.stderr.ends_with("hello\n"));
}

#[test]
fn a_program_keeps_its_own_logger() {
    struct Own;
    impl log::Log for Own {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            eprintln!("own {}", record.level());
        }
        fn flush(&self) {}
    }
    let child = in_child(&[("UCX_LOG_LEVEL", b"trace"), ("UCX_LOG_FILE", b"log")], &[], || {
        log::set_logger(&Own).unwrap();
        log::set_max_level(log::LevelFilter::Error);
        Settings::from_env(None).unwrap().set("LOG_LEVEL", "debug").unwrap();
        log_at_every_level();
    });
    assert_eq!(child.stderr, "own ERROR\n");
    assert!(!child.folder.path().join("log").exists());
}

#[test]
fn setting_the_level_takes_effect_at_once() {
    let child = in_child(&[], &[], || {
        Settings::from_env(None).unwrap().set("LOG_LEVEL", "debug").unwrap();
        log_at_every_level();
    });
    assert_eq!(child.stderr.lines().count(), 4);
}

#[test]
fn a_forked_child_logs_under_its_own_pid() {
    let child = in_child(&[], &[], || {
        logging::init();
        // SAFETY: the new process only logs and exits, and glibc's allocator works after `fork`.
        unsafe {
            match libc::fork() {
                0 => {
                    log::warn!("{}", process::id());
                    libc::_exit(0)
                }
                pid => libc::waitpid(pid, &mut 0, 0),
            };
        }
    });
    let pid = child.stderr.split_whitespace().last().unwrap();
    assert!(child.stderr.contains(&format!(":{pid}]")) && pid != child.pid.to_string());
}

#[test]
fn each_mistake_is_warned_about_once_in_a_process() {
    let child = in_child(&[("UCX_RNDV_TRESH", b"1"), ("UCX_TLS", b"tpc,self")], &[], || {
        for prefix in [None, Some("MPI"), Some("OSHMEM")] {
            Settings::from_env(prefix).unwrap();
        }
    });
    assert_eq!(child.stderr.lines().count(), 2, "{}", child.stderr);
    assert!(child.stderr.contains("UCX_RNDV_THRESH") && child.stderr.contains("is tcp"));
}

#[test]
fn bytes_that_are_not_utf8_are_harmless_or_an_error() {
    in_child(&[("OTHER", b"\xff"), ("UCX_IB_SL", b"\xff"), ("MPI_UCX_RNDV_THRESH", b"8\xff")], &[], || {
        Settings::from_env(None).unwrap();
        assert!(Settings::from_env(Some("MPI")).unwrap_err().message.contains("MPI_UCX_RNDV_THRESH"));
    });
}

#[test]
fn files_override_each_other_in_order() {
    let files = [
        ("home/ucx.conf", "UCX_TCP_SNDBUF=1\nUCX_TCP_RCVBUF=1\nUCX_TCP_KEEPCNT=1"),
        ("site/ucx.conf", "UCX_TCP_RCVBUF=2\nUCX_TCP_KEEPCNT=2"),
        ("ucx.conf", "UCX_TCP_KEEPCNT=3"),
    ];
    let child = in_child(&[("HOME", b"home"), ("UCX_CONFIG_DIR", b"site")], &files, || {
        let settings = Settings::from_env(None).unwrap();
        assert_eq!((settings.tcp_sndbuf, settings.tcp_rcvbuf, settings.tcp_keepcnt), (Some(1), Some(2), 3));
    });
    assert_eq!(child.stderr, "");
}
