//! `UCX_TLS`: what UCX's transport names and aliases select in rucx.

use std::fmt;

use super::name_list::split_negation;
use super::nearest;
use super::syntax::Problem;

/// The transports between processes that `UCX_TLS` lets in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transports {
    /// Shared memory.
    pub shm: bool,
    /// Cross-memory attach, which shared memory uses for large messages. Never without `shm`.
    pub cma: bool,
    /// TCP.
    pub tcp: bool,
}

bitflags::bitflags! {
    /// The transports of UCX that have a counterpart here.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    struct Named: u8 {
        const SELF = 1;
        const POSIX = 1 << 1;
        const SYSV = 1 << 2;
        const XPMEM = 1 << 3;
        const CMA = 1 << 4;
        const TCP = 1 << 5;
        const MM = Self::POSIX.bits() | Self::SYSV.bits() | Self::XPMEM.bits();
        const SM = Self::MM.bits() | Self::CMA.bits();
    }
}

const PRESENT: [(&str, Named); 10] = [
    ("tcp", Named::TCP),
    ("shm", Named::SM),
    ("sm", Named::SM),
    ("self", Named::SELF),
    ("all", Named::all()),
    ("mm", Named::MM),
    ("posix", Named::POSIX),
    ("sysv", Named::SYSV),
    ("xpmem", Named::XPMEM),
    ("cma", Named::CMA),
];

/// UCX's other transports and aliases, some from older releases. They select nothing.
const ABSENT: &str = "ib rc rc_v rc_x rc_verbs rc_mlx5 rc_gda dc dc_x dc_mlx5 ud ud_v ud_x ud_verbs ud_mlx5 srd gga \
    gga_mlx5 knem cm rdmacm sockcm cuda cuda_copy cuda_ipc gdr_copy rocm rocm_copy rocm_ipc rocm_gdr ze ze_copy \
    ze_ipc ze_gdr gaudi gaudi_gdr ugni ugni_smsg ugni_udt ugni_rdma";

/// The value of `UCX_TLS`. `Display` gives it as the user wrote it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tls {
    text: String,
    transports: Transports,
    allows_self: bool,
}

impl Default for Tls {
    fn default() -> Self {
        Self { text: "all".to_owned(), transports: Transports { shm: true, cma: true, tcp: true }, allows_self: true }
    }
}

impl Tls {
    /// The transports between processes that the list lets in.
    pub fn transports(&self) -> Transports {
        self.transports
    }

    /// Whether the list lets in `self`.
    pub fn allows_self(&self) -> bool {
        self.allows_self
    }

    /// The transports that the list asks for and rucx does not have.
    pub fn absent(&self) -> Vec<&str> {
        let (negated, words) = split_negation(&self.text);
        words.filter(|word| !negated && !word.contains(':') && meaning(word) == Some(Named::empty())).collect()
    }

    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let (negated, words) = split_negation(text);
        let Some(listed) = words.map(|word| meaning(word).unwrap_or(Named::empty())).reduce(Named::union) else {
            return Ok(Self::default());
        };
        let (allowed, shm) = match negated {
            // Few hosts have xpmem, and cma carries no small messages: these two are what users turn off.
            true => (!listed, !listed.contains(Named::POSIX | Named::SYSV)),
            false => (listed, listed.intersects(Named::SM)),
        };
        let transports =
            Transports { shm, cma: shm && allowed.contains(Named::CMA), tcp: allowed.contains(Named::TCP) };
        let tls = Self { text: text.to_owned(), transports, allows_self: allowed.contains(Named::SELF) };
        if shm || transports.tcp || tls.allows_self {
            return Ok(tls);
        }
        let mistakes: String = tls.mistakes().map(|mistake| format!(" ({mistake})")).collect();
        Err(format!("the list leaves no transport that rucx has{mistakes}"))
    }

    /// A complaint for each word that names no transport.
    pub(super) fn mistakes(&self) -> impl Iterator<Item = String> {
        split_negation(&self.text).1.filter(|word| meaning(word).is_none()).map(|word| {
            if word.starts_with('^') {
                return format!("{word:?} is not a transport; ^ works only at the start of the list");
            }
            let names = PRESENT.iter().map(|&(name, _)| name).chain(ABSENT.split(' '));
            let nearest = nearest(&word.to_ascii_lowercase(), names);
            format!("{word:?} is not a transport; the nearest name is {nearest}")
        })
    }
}

impl fmt::Display for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What one word of the list names, or `None` if UCX would not know it either.
fn meaning(word: &str) -> Option<Named> {
    // `\name` turns off UCX's aliases, and no transport shares its name with one.
    let word = word.strip_prefix('\\').unwrap_or(word);
    // `name:aux` is for setting up other transports' connections, which rucx does without.
    let (name, only_for_setup) = match word.split_once(':') {
        Some((name, role)) if role.eq_ignore_ascii_case("aux") => (name, true),
        _ => (word, false),
    };
    match PRESENT.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some(_) if only_for_setup => Some(Named::empty()),
        Some(&(_, named)) => Some(named),
        None => ABSENT.split(' ').any(|known| known.eq_ignore_ascii_case(name)).then_some(Named::empty()),
    }
}
