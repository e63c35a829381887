//! The transports that every promise is tested on.

/// A transport between processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tl {
    /// Shared memory.
    Shm,
    /// TCP on the loopback interface.
    Tcp,
}

impl Tl {
    /// Its name in `ucp_ep_query`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Shm => "shm",
            Self::Tcp => "tcp",
        }
    }

    /// The environment that leaves no other way to a peer.
    pub fn environment(self) -> [(&'static str, &'static str); 2] {
        let transports = match self {
            Self::Shm => "sm,self",
            Self::Tcp => "tcp,self",
        };
        [("UCX_TLS", transports), ("UCX_NET_DEVICES", "lo")]
    }
}
