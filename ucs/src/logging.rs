//! The logger behind the `log` macros.
//!
//! - A message is one `write`, so the lines of processes that share a file do not mix.
//! - Logging takes no lock and keeps no buffer, so a forked child can log.

use std::ffi::CStr;
use std::fs::File;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Once, OnceLock};
use std::time::SystemTime;
use std::{env, io, ptr};

use log::{LevelFilter, Log, Metadata, Record};
use rustix::io::retry_on_intr;
use rustix::thread::{CpuSet, sched_getaffinity};
use rustix::{process, stdio, system};

use crate::settings::{LogLevel, Settings};

/// Set only if rucx's logger is the one installed.
static OUTPUT: OnceLock<Output> = OnceLock::new();

/// Installs rucx's logger, unless the program has one of its own. Later calls do nothing.
///
/// A program with its own logger must install it before it first uses rucx.
pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if log::set_logger(&Logger).is_err() {
            return;
        }
        let settings = Settings::for_logging();
        OUTPUT.get_or_init(|| {
            Output::open(&settings.log_file).unwrap_or_else(|cause| {
                let message = format!(
                    "cannot open UCX_LOG_FILE={}: {cause}; logging to stderr until it names a writable file",
                    settings.log_file
                );
                Output::Stderr.write_line("rucx", log::Level::Warn, &message);
                Output::Stderr
            })
        });
        set_level(settings.log_level);
    });
}

/// Logs a message whose level a C client has checked against a setting of its own.
pub fn write_for_client(source: &str, level: log::Level, message: &dyn std::fmt::Display) {
    init();
    OUTPUT.get().unwrap_or(&Output::Stderr).write_line(source, level, message);
}

/// Changes how much rucx's logger prints. A program's own logger is left alone.
pub(crate) fn set_level(level: LogLevel) {
    if OUTPUT.get().is_some() {
        log::set_max_level(match level {
            LogLevel::Fatal => LevelFilter::Off,
            LogLevel::Error => LevelFilter::Error,
            LogLevel::Warn => LevelFilter::Warn,
            LogLevel::Diag | LogLevel::Info => LevelFilter::Info,
            LogLevel::Debug => LevelFilter::Debug,
            _ => LevelFilter::Trace,
        });
    }
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        if let Some(output) = OUTPUT.get().filter(|_| self.enabled(record.metadata())) {
            // The other crates of a Rust program log here too, and keep their own names.
            let source = if record.target().starts_with("rucx") { "rucx" } else { record.target() };
            output.write_line(source, record.level(), record.args());
        }
    }

    fn flush(&self) {}
}

enum Output {
    Stderr,
    Stdout,
    File(File),
}

impl Output {
    fn open(name: &str) -> io::Result<Self> {
        if name.eq_ignore_ascii_case("stderr") {
            return Ok(Self::Stderr);
        }
        if name.eq_ignore_ascii_case("stdout") {
            return Ok(Self::Stdout);
        }
        // Appending lets the ranks of a job share one file.
        let path = expand(name.strip_prefix("file:").unwrap_or(name));
        File::options().create(true).append(true).open(path).map(Self::File)
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        match self {
            Self::Stderr => stdio::stderr(),
            Self::Stdout => stdio::stdout(),
            Self::File(file) => file.as_fd(),
        }
    }

    fn write_line(&self, source: &str, level: log::Level, message: &dyn std::fmt::Display) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let (seconds, micros, pid) = (now.as_secs(), now.subsec_micros(), std::process::id());
        let line = format!("[{seconds}.{micros:06}] [{}:{pid}] {source} {level:<5} {message}\n", host_name());
        let mut rest = line.as_bytes();
        // A failure to log has nowhere to be reported.
        while let Ok(written @ 1..) = retry_on_intr(|| rustix::io::write(self.descriptor(), rest)) {
            rest = &rest[written..];
            if rest.is_empty() {
                break;
            }
        }
    }
}

/// Fills in UCX's `%` codes. Any other `%` stays as it is.
fn expand(template: &str) -> String {
    let mut pieces = template.split('%');
    let mut path = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.chars().next().and_then(meaning_of) {
            Some(meaning) => path.extend([&meaning, &piece[1..]]),
            None => path.extend(["%", piece]),
        }
    }
    path
}

fn meaning_of(code: char) -> Option<String> {
    let user_id = || process::geteuid().as_raw().to_string();
    Some(match code {
        'p' => std::process::id().to_string(),
        'h' => host_name(),
        'e' => env::current_exe().ok()?.file_name()?.to_string_lossy().into_owned(),
        'u' => env::var("USER").or_else(|_| env::var("LOGNAME")).unwrap_or_else(|_| user_id()),
        'i' => user_id(),
        'c' => {
            let cpus = sched_getaffinity(None).ok()?;
            format!("{:02}", (0..CpuSet::MAX_CPU).find(|&cpu| cpus.is_set(cpu))?)
        }
        't' => local_time()?,
        _ => return None,
    })
}

/// Without the domain.
fn host_name() -> String {
    system::uname().nodename().to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}

fn local_time() -> Option<String> {
    let (mut fields, mut text) = (MaybeUninit::uninit(), [0u8; 32]);
    // SAFETY: each pointer is to a live local of the right size, and `strftime` reads `fields`
    // only if `localtime_r` has filled it.
    unsafe {
        let fields = libc::localtime_r(&libc::time(ptr::null_mut()), fields.as_mut_ptr()).as_ref()?;
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%Y-%m-%d-%H-%M-%S".as_ptr(), fields);
    }
    Some(CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy().into_owned())
}
