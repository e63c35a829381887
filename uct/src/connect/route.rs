//! The ways to reach a peer, in the order in which they are tried.

use std::fmt;
use std::io;
use std::net::SocketAddr;

use rucx_ucs::fork::Private;
use rucx_ucs::settings::Transports;
use rucx_ucs::{Error, Result, Status};
use socket2::{Domain, SockAddr, Socket, Type};

use crate::{Address, Resources, WorkerId, tcp};

/// A place where a worker listens.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// An abstract socket, which leaves no file behind.
    Shm(WorkerId),
    Tcp(SocketAddr),
}

impl Route {
    /// The routes from this worker to `peer`, or why there is none.
    pub fn plan(resources: &Resources, peer: &Address) -> Result<Vec<Self>> {
        let same_place = resources.place == peer.place;
        let no_shm = if !resources.settings.tls.transports().shm {
            Some(format!("UCX_TLS={} leaves it out", resources.settings.tls))
        } else if !resources.place.same_kernel(&peer.place) {
            Some("the peer is on another host".into())
        } else if !same_place {
            Some("the peer is in another network namespace".into())
        } else {
            (!peer.shm).then(|| "the peer does not offer it".into())
        };

        let ours = &resources.interfaces;
        let leads_to_peer = |socket: &&SocketAddr| {
            let ip = socket.ip();
            // Elsewhere, an address that is also ours, such as a container bridge's, would lead back here.
            let elsewhere = !ip.is_loopback() && ours.iter().all(|interface| interface.ip != ip);
            (same_place || elsewhere) && ours.iter().any(|interface| interface.ip.is_ipv4() == ip.is_ipv4())
        };
        let mut sockets: Vec<_> = peer.tcp.iter().filter(leads_to_peer).copied().collect();
        sockets.sort_by_key(|socket| {
            ours.iter().position(|interface| interface.reaches(socket.ip())).unwrap_or(usize::MAX)
        });

        let shm = no_shm.is_none().then_some(Self::Shm(peer.identity.id()));
        let routes: Vec<_> = shm.into_iter().chain(sockets.into_iter().map(Self::Tcp)).collect();
        let Some(no_shm) = no_shm.filter(|_| routes.is_empty()) else { return Ok(routes) };
        let no_tcp = resources.no_tcp.clone().unwrap_or_else(|| match peer.tcp[..] {
            [] => "the peer does not offer it".into(),
            _ => format!("none of the peer's addresses {:?} leads there from here", peer.tcp),
        });
        let remedy = match resources.settings.tls.transports() {
            Transports { shm: false, tcp: false, .. } => "rucx has no other transport, so add sm or tcp to UCX_TLS",
            _ => "give both sides a UCX_TLS and a UCX_NET_DEVICES that they have in common",
        };
        let message =
            format!("no transport reaches the peer {}; shm: {no_shm}; tcp: {no_tcp}; {remedy}", peer.identity);
        Err(Error::new(Status::UNREACHABLE, message))
    }

    /// The place in the list of resources of what this route would use.
    pub fn resource(self, resources: &Resources) -> usize {
        match self {
            Self::Shm(_) => resources.position("shm", None),
            Self::Tcp(socket) => {
                let interface = resources.interfaces.iter().find(|interface| interface.reaches(socket.ip()));
                resources.position("tcp", interface.map(|interface| interface.name.as_str()))
            }
        }
    }

    /// A socket that can listen on or connect to this route, and the route as its address.
    pub fn socket(self, resources: &Resources) -> io::Result<(Private<Socket>, SockAddr)> {
        match self {
            Self::Shm(WorkerId(id)) => {
                let socket = Private::new(Socket::new(Domain::UNIX, Type::SEQPACKET.nonblocking(), None)?);
                Ok((socket, SockAddr::unix(format!("\0rucx-{id:016x}"))?))
            }
            Self::Tcp(address) => {
                let socket = Private::new(Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?);
                tcp::configure(&socket, address, &resources.settings)?;
                Ok((socket, address.into()))
            }
        }
    }

    /// A socket that has begun to connect.
    pub fn connect(self, resources: &Resources, from: Option<SocketAddr>) -> io::Result<Private<Socket>> {
        let (socket, address) = self.socket(resources)?;
        from.map(|from| socket.bind(&from.into())).transpose()?;
        match socket.connect(&address) {
            Err(cause) if cause.raw_os_error() != Some(libc::EINPROGRESS) => Err(cause),
            _ => Ok(socket),
        }
    }

    pub fn is_shm(self) -> bool {
        matches!(self, Self::Shm(_))
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shm(_) => f.write_str("shm"),
            Self::Tcp(socket) => write!(f, "tcp {socket}"),
        }
    }
}
