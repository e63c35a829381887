//! The kinds of value that a setting can have: how each is read, written and described.
//!
//! A parser gets trimmed text that is neither empty nor `auto`. What `show` writes, `parse` reads back.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::name_list::items;
use super::units::{parse_size, parse_time, show_size};
use super::{NameList, Tls};

/// What is wrong with a value.
pub(super) type Problem = String;

pub(super) struct Syntax<T> {
    /// Completes the advice "use ...".
    pub expects: &'static str,
    pub parse: fn(&str) -> Result<T, Problem>,
    pub show: fn(&T) -> String,
}

/// A size for each kind of peer. `None` is `auto`, and `usize::MAX` is `inf`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Threshold {
    /// For peers on this host.
    pub intra: Option<usize>,
    /// For peers on other hosts.
    pub inter: Option<usize>,
}

/// How a rendezvous payload travels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RndvScheme {
    /// Whichever way is faster for its size.
    Auto,
    /// In a single copy between the processes.
    Direct,
    /// Through the connection.
    Stream,
}

/// An address family.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// IPv4.
    Inet,
    /// IPv6.
    Inet6,
}

/// How much is logged. The values are those of UCX's `ucs_log_level_t`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Nothing that the process survives.
    Fatal,
    /// Failed operations.
    Error,
    /// Likely mistakes.
    Warn,
    /// As `Info`.
    Diag,
    /// Choices made during set-up.
    Info,
    /// The life of workers and connections.
    Debug,
    /// Everything.
    Trace,
    /// As `Trace`.
    Req,
    /// As `Trace`.
    Data,
    /// As `Trace`.
    Async,
    /// As `Trace`.
    Func,
    /// As `Trace`.
    Poll,
}

/// The words for the values of a type. The first word for a value is the one shown.
struct Words<T: 'static>(&'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Words<T> {
    fn parse(&self, text: &str) -> Result<T, Problem> {
        let found = self.0.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        found.map(|&(_, value)| value).ok_or_else(|| format!("{text:?} is not one of the choices"))
    }

    fn show(&self, value: &T) -> String {
        self.0.iter().find(|(_, named)| named == value).map_or("", |(word, _)| word).to_owned()
    }
}

pub(super) const TRANSPORTS: Syntax<Tls> = Syntax {
    expects: "`all`, a list with any of `self`, `shm` and `tcp`, or `^` and a list of those to leave out",
    parse: Tls::parse,
    show: Tls::to_string,
};

pub(super) const DEVICES: Syntax<NameList> = Syntax {
    expects: "`all`, a list such as `eth0,ib[0-3]`, or `^` and a list of those to leave out",
    parse: NameList::parse,
    show: NameList::to_string,
};

pub(super) const THRESHOLD: Syntax<Threshold> = Syntax {
    expects: "a size such as `8k`, `inf`, `auto`, or `intra:SIZE,inter:SIZE`",
    parse: parse_threshold,
    show: |sizes| format!("intra:{},inter:{}", show_size_or_auto(&sizes.intra), show_size_or_auto(&sizes.inter)),
};

fn parse_threshold(text: &str) -> Result<Threshold, Problem> {
    let (mut intra, mut inter, mut rest) = (None, None, None);
    for item in items(text) {
        let (place, size) = match item.split_once(':') {
            None => (&mut rest, item),
            Some((key, size)) if key.trim().eq_ignore_ascii_case("intra") => (&mut intra, size.trim()),
            Some((key, size)) if key.trim().eq_ignore_ascii_case("inter") => (&mut inter, size.trim()),
            Some((key, _)) => return Err(format!("{key:?} is neither intra nor inter")),
        };
        *place = Some(if size.eq_ignore_ascii_case("auto") { None } else { Some(parse_size(size)?) });
    }
    Ok(Threshold { intra: intra.or(rest).flatten(), inter: inter.or(rest).flatten() })
}

fn show_size_or_auto(size: &Option<usize>) -> String {
    size.as_ref().map_or_else(|| "auto".to_owned(), show_size)
}

const RNDV_SCHEMES: Words<RndvScheme> = Words(&[
    ("auto", RndvScheme::Auto),
    ("get_zcopy", RndvScheme::Direct),
    ("put_zcopy", RndvScheme::Direct),
    ("get_ppln", RndvScheme::Direct),
    ("put_ppln", RndvScheme::Direct),
    ("rkey_ptr", RndvScheme::Direct),
    ("am", RndvScheme::Stream),
]);

pub(super) const RNDV_SCHEME: Syntax<RndvScheme> = Syntax {
    expects: "`auto`, `am`, `get_zcopy`, `put_zcopy`, `get_ppln`, `put_ppln` or `rkey_ptr`",
    parse: |text| RNDV_SCHEMES.parse(text),
    show: |scheme| RNDV_SCHEMES.show(scheme),
};

pub(super) const BUDGET: Syntax<usize> =
    Syntax { expects: "a size such as `16M`, or `inf`", parse: parse_size, show: show_size };

pub(super) const RING_SIZE: Syntax<usize> = Syntax {
    expects: "a size from `4K` to `16M`",
    parse: |text| within(parse_size(text)?, 4 << 10..=16 << 20),
    show: show_size,
};

pub(super) const SOCKET_BUFFER: Syntax<Option<usize>> = Syntax {
    expects: "a size such as `4M`, or `auto`",
    // The socket option is an `int`, and the kernel lowers it to its own limit anyway.
    parse: |text| Ok(Some(parse_size(text)?.min(i32::MAX as usize))),
    show: show_size_or_auto,
};

pub(super) const PORTS: Syntax<RangeInclusive<u16>> = Syntax {
    expects: "`0`, one port, or a range such as `40000-40999`",
    parse: parse_ports,
    show: |ports| match (ports.start(), ports.end()) {
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}-{last}"),
    },
};

fn parse_ports(text: &str) -> Result<RangeInclusive<u16>, Problem> {
    let port = |text: &str| text.trim().parse::<u16>().map_err(|_| format!("{text:?} is not a port"));
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (port(first)?, port(last)?) {
        (first, last) if first > last => Err("the range runs backwards".to_owned()),
        // Binding to port 0 would let the kernel pick one outside the range.
        (0, last @ 1..) => Ok(1..=last),
        (first, last) => Ok(first..=last),
    }
}

const FAMILY_NAMES: Words<Family> = Words(&[("inet", Family::Inet), ("inet6", Family::Inet6)]);

pub(super) const FAMILIES: Syntax<Vec<Family>> = Syntax {
    expects: "`inet`, `inet6`, or a list of both",
    parse: parse_families,
    show: |families| families.iter().map(|family| FAMILY_NAMES.show(family)).collect::<Vec<_>>().join(","),
};

fn parse_families(text: &str) -> Result<Vec<Family>, Problem> {
    let mut families = Vec::new();
    for item in items(text) {
        let family = FAMILY_NAMES.parse(item)?;
        if !families.contains(&family) {
            families.push(family);
        }
    }
    if families.is_empty() { Err("the list names no family".to_owned()) } else { Ok(families) }
}

/// `Duration::MAX` is `inf`. The limits here and on the count are those of Linux.
pub(super) const KEEPALIVE_INTERVAL: Syntax<Duration> = Syntax {
    expects: "a time such as `30s` or `2m`, up to `32767s`, or `inf`",
    parse: |text| match parse_time(text)? {
        Duration::MAX => Ok(Duration::MAX),
        time => within(time.as_secs_f64().ceil().max(1.0), 1.0..=32767.0).map(Duration::from_secs_f64),
    },
    show: |time| format!("{}s", time.as_secs_f64()),
};

pub(super) const SECONDS_OR_NEVER: Syntax<Option<Duration>> = Syntax {
    expects: KEEPALIVE_INTERVAL.expects,
    parse: |text| (KEEPALIVE_INTERVAL.parse)(text).map(|time| Some(time).filter(|&time| time != Duration::MAX)),
    show: |time| time.as_ref().map_or_else(|| "inf".to_owned(), KEEPALIVE_INTERVAL.show),
};

/// `u32::MAX` is `inf`.
pub(super) const KEEPALIVE_COUNT: Syntax<u32> = Syntax {
    expects: "a number from `1` to `127`, or `inf`",
    parse: |text| match text.parse() {
        Ok(count) => within(count, 1..=127),
        Err(_) if text.eq_ignore_ascii_case("inf") => Ok(u32::MAX),
        Err(_) => Err(format!("{text:?} is not a count")),
    },
    show: u32::to_string,
};

const LOG_LEVELS: Words<LogLevel> = Words(&[
    ("FATAL", LogLevel::Fatal),
    ("ERROR", LogLevel::Error),
    ("WARN", LogLevel::Warn),
    ("DIAG", LogLevel::Diag),
    ("INFO", LogLevel::Info),
    ("DEBUG", LogLevel::Debug),
    ("TRACE", LogLevel::Trace),
    ("REQ", LogLevel::Req),
    ("DATA", LogLevel::Data),
    ("ASYNC", LogLevel::Async),
    ("FUNC", LogLevel::Func),
    ("POLL", LogLevel::Poll),
]);

pub(super) const LOG_LEVEL: Syntax<LogLevel> = Syntax {
    expects: "`fatal`, `error`, `warn`, `diag`, `info`, `debug`, `trace`, `req`, `data`, `async`, `func` or `poll`",
    parse: |text| LOG_LEVELS.parse(text),
    show: |level| LOG_LEVELS.show(level),
};

pub(super) const LOG_FILE: Syntax<String> = Syntax {
    expects: "`stderr`, `stdout` or a path",
    parse: |text| match text.contains(char::REPLACEMENT_CHARACTER) {
        true => Err("the path is not UTF-8".to_owned()),
        false => Ok(text.to_owned()),
    },
    show: String::clone,
};

const BOOLS: Words<bool> = Words(&[
    ("y", true),
    ("yes", true),
    ("on", true),
    ("true", true),
    ("1", true),
    ("n", false),
    ("no", false),
    ("off", false),
    ("false", false),
    ("0", false),
]);

pub(super) const BOOL: Syntax<bool> =
    Syntax { expects: "`y` or `n`", parse: |text| BOOLS.parse(text), show: |value| BOOLS.show(value) };

fn within<T: PartialOrd>(value: T, range: RangeInclusive<T>) -> Result<T, Problem> {
    if range.contains(&value) { Ok(value) } else { Err("the value is out of range".to_owned()) }
}
