//! The table of settings. To add one, add a row and regenerate `docs/settings.md` (see `manual`).

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::syntax::{self, Family, LogLevel, Problem, RndvScheme, Threshold};
use super::{NameList, Tls};

/// What a setting applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// One context. Its prefix can override the setting.
    Context,
    /// The whole process, so prefixes do not count.
    Process,
}

/// One row of the table, with the type of its value erased.
pub(super) struct Setting {
    /// Without `UCX_`.
    pub name: &'static str,
    pub scope: Scope,
    /// The field's doc comment, each line with a space before it and a newline after.
    pub doc: &'static str,
    pub expects: &'static str,
    pub parse: fn(&mut Settings, &str) -> Result<(), Problem>,
    pub reset: fn(&mut Settings),
    pub show: fn(&Settings) -> String,
}

impl Setting {
    pub fn named(name: &str) -> Option<&'static Self> {
        TABLE.iter().find(|setting| setting.name == name)
    }
}

/// Declares `Settings`, its defaults and `TABLE`. The doc comments are also the user's manual.
macro_rules! settings {
    ($($(#[doc = $doc:literal])+ $name:ident($syntax:ident, $scope:ident) $field:ident: $type:ty = $default:expr;)+) => {
        /// The settings of one context. Each field is its `UCX_` variable in lower case.
        ///
        /// In a size, `usize::MAX` stands for `inf`, and `None` for `auto`.
        #[derive(Debug, Clone, PartialEq, Eq)]
        pub struct Settings {
            $($(#[doc = $doc])+ pub $field: $type,)+
            /// The UCX settings that were given and mean nothing to rucx, by name without `UCX_`.
            pub without_effect: BTreeMap<String, String>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)+ without_effect: BTreeMap::new() }
            }
        }

        pub(super) static TABLE: &[Setting] = &[$(Setting {
            name: stringify!($name),
            scope: Scope::$scope,
            doc: concat!($($doc, "\n"),+),
            expects: syntax::$syntax.expects,
            parse: |settings, text| (syntax::$syntax.parse)(text).map(|value| settings.$field = value),
            reset: |settings| settings.$field = $default,
            show: |settings| (syntax::$syntax.show)(&settings.$field),
        }),+];
    };
}

settings! {
    /// The transports that may be used.
    TLS(TRANSPORTS, Context) tls: Tls = Tls::default();

    /// The network devices that may be used.
    NET_DEVICES(DEVICES, Context) net_devices: NameList = NameList::All;

    /// The message size from which the payload waits at the sender until a receive matches
    /// (rendezvous). `intra` is for peers on this host, and `inter` for the others.
    RNDV_THRESH(THRESHOLD, Context) rndv_thresh: Threshold = Threshold { intra: None, inter: None };

    /// How a rendezvous payload travels: `am` sends it through the connection, and each of the
    /// other named schemes copies it once, straight between the two processes.
    RNDV_SCHEME(RNDV_SCHEME, Context) rndv_scheme: RndvScheme = RndvScheme::Auto;

    /// How much unexpected payload a worker holds before its senders fall back to rendezvous.
    /// Only rucx has this setting.
    UNEXPECTED_BUDGET(BUDGET, Context) unexpected_budget: usize = 64 << 20;

    /// The most that one shared-memory ring grows to. Only rucx has this setting.
    SHM_RING_SIZE(RING_SIZE, Context) shm_ring_size: usize = 512 << 10;

    /// What all the shared-memory rings of a worker may grow by together. Only rucx has this setting.
    SHM_RING_BUDGET(BUDGET, Context) shm_ring_budget: usize = 4 << 20;

    /// Whether, under Yama's `ptrace_scope` 1, a process lets the descendants of its job's launcher attach to
    /// it. Without that, large messages between ranks go through the ring. Only rucx has this setting.
    SHM_PTRACE_GRANT(BOOL, Context) shm_ptrace_grant: bool = true;

    /// The ports that a worker may listen on. With 0 the kernel picks one.
    TCP_PORT_RANGE(PORTS, Context) tcp_port_range: RangeInclusive<u16> = 0..=0;

    /// The address families that TCP may use, the preferred one first.
    TCP_AF_PRIO(FAMILIES, Context) tcp_af_prio: Vec<Family> = vec![Family::Inet, Family::Inet6];

    /// The size of each socket's send buffer. With `auto` the kernel tunes it.
    TCP_SNDBUF(SOCKET_BUFFER, Context) tcp_sndbuf: Option<usize> = None;

    /// The size of each socket's receive buffer. With `auto` the kernel tunes it.
    TCP_RCVBUF(SOCKET_BUFFER, Context) tcp_rcvbuf: Option<usize> = None;

    /// How long a connection is silent before the first keepalive probe, rounded up to whole
    /// seconds. `inf` turns keepalive off.
    TCP_KEEPIDLE(SECONDS_OR_NEVER, Context) tcp_keepidle: Option<Duration> = Some(Duration::from_secs(10));

    /// The time between keepalive probes, rounded up to whole seconds. `inf` turns keepalive off.
    TCP_KEEPINTVL(KEEPALIVE_INTERVAL, Context) tcp_keepintvl: Duration = Duration::from_secs(2);

    /// How many keepalive probes go unanswered before the peer counts as lost. `inf` turns keepalive off.
    TCP_KEEPCNT(KEEPALIVE_COUNT, Context) tcp_keepcnt: u32 = 10;

    /// How long a transport may have work outstanding and make no headway before that is logged,
    /// rounded up to whole seconds. `inf` turns stall reports off. Only rucx has this setting.
    STALL_TIMEOUT(SECONDS_OR_NEVER, Context) stall_timeout: Option<Duration> = Some(Duration::from_secs(60));

    /// The least severe messages that are logged. `diag` is the same as `info`, and the levels
    /// after `trace` are the same as `trace`.
    LOG_LEVEL(LOG_LEVEL, Process) log_level: LogLevel = LogLevel::Warn;

    /// Where messages go. A file is appended to. In its path, `%p` stands for the process id, `%h` the
    /// host, `%e` the program, `%u` the user, `%i` the user id, `%c` the first CPU and `%t` the time.
    LOG_FILE(LOG_FILE, Process) log_file: String = "stderr".to_owned();

    /// Whether to warn about a `UCX_` variable that is not a setting.
    WARN_UNUSED_ENV_VARS(BOOL, Process) warn_unused_env_vars: bool = true;
}
