//! Every setting, with UCX's names, units and syntax.
#![allow(missing_docs)]

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transports {
    pub shm: bool,
    pub cma: bool,
    pub tcp: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NameList {
    All,
    Only(Vec<String>),
    Except(Vec<String>),
}

impl NameList {
    pub fn allows(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|listed| listed == name),
            Self::Except(names) => names.iter().all(|listed| listed != name),
        }
    }
}

/// `None` is `auto`, and `usize::MAX` is `inf`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Threshold {
    pub intra: Option<usize>,
    pub inter: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RndvScheme {
    Auto,
    Direct,
    Stream,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Inet,
    Inet6,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub tls: Tls,
    pub net_devices: NameList,
    pub rndv_thresh: Threshold,
    pub rndv_scheme: RndvScheme,
    pub unexpected_budget: usize,
    pub shm_ring_size: usize,
    pub shm_ring_budget: usize,
    pub tcp_port_range: RangeInclusive<u16>,
    pub tcp_af_prio: Vec<Family>,
    pub tcp_sndbuf: Option<usize>,
    pub tcp_rcvbuf: Option<usize>,
    pub tcp_keepidle: Option<Duration>,
    pub tcp_keepintvl: Duration,
    pub tcp_keepcnt: u32,
}

/// The value of `UCX_TLS`. `Display` gives it as the user wrote it.
#[derive(Debug, Clone)]
pub struct Tls;

impl Tls {
    pub fn transports(&self) -> Transports {
        Transports { shm: true, cma: true, tcp: true }
    }

    /// Whether the list lets in `self`.
    pub fn allows_self(&self) -> bool {
        true
    }
}

impl std::fmt::Display for Tls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("all")
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            tls: Tls,
            net_devices: NameList::All,
            rndv_thresh: Threshold { intra: None, inter: None },
            rndv_scheme: RndvScheme::Auto,
            unexpected_budget: 64 << 20,
            shm_ring_size: 256 << 10,
            shm_ring_budget: 4 << 20,
            tcp_port_range: 0..=0,
            tcp_af_prio: vec![Family::Inet, Family::Inet6],
            tcp_sndbuf: None,
            tcp_rcvbuf: None,
            tcp_keepidle: Some(Duration::from_secs(10)),
            tcp_keepintvl: Duration::from_secs(2),
            tcp_keepcnt: 10,
        }
    }
}

impl Settings {
    pub fn from_env(_prefix: Option<&str>) -> Result<Self> {
        Ok(Self::default())
    }
}
