//! Listeners. A client visits one only to swap worker addresses, and the two workers then connect as any others do.
//! So a client on the same host gets shared memory, and the listener works whatever `UCX_TLS` says.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use rucx_ucs::pool::Key;
use rucx_ucs::{Error, Result, Status};
use rustix::event::epoll::EventFlags;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::handshake::Handshake;
use super::{Connector, Route, Watched};
use crate::address::MAGIC;
use crate::{Address, LinkId, Reach};

/// What each side of a visit sends.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Card {
    magic: [u8; 4],
    number: U32,
    client_id: U64,
    address: [u8; Address::MAX_LEN],
}

impl Card {
    fn new(address: &Address, number: u32, client_id: u64) -> Self {
        let (mut padded, packed) = ([0; Address::MAX_LEN], address.pack(Reach::All));
        padded[..packed.len()].copy_from_slice(&packed);
        Self { magic: MAGIC, number: number.into(), client_id: client_id.into(), address: padded }
    }
}

/// The other side of a visit.
pub struct Introduction {
    /// Its worker.
    pub address: Address,
    /// What the client calls this connection.
    pub number: u32,
    /// What the client calls itself.
    pub client_id: u64,
    /// Our end of the visit.
    pub local: SocketAddr,
    /// Its end.
    pub remote: SocketAddr,
}

impl Introduction {
    fn new(card: &Card, handshake: &Handshake<Card>) -> Result<Self> {
        let (local, remote) = (handshake.socket.local_addr(), handshake.socket.peer_addr());
        let ends = local.and_then(|local| Ok(local.as_socket().zip(remote?.as_socket()).expect("the socket is TCP")));
        let (local, remote) = ends.map_err(|cause| Error::os("tell who has connected", cause))?;
        let mut address = Address::unpack(&card.address)?;
        // The address that has just worked is the best guess.
        address.tcp.sort_by_key(|socket| socket.ip() != remote.ip().to_canonical());
        Ok(Self { address, number: card.number.get(), client_id: card.client_id.get(), local, remote })
    }
}

/// A client that waits at a listener. Dropping it turns the client away. Any thread's worker may accept it.
pub struct Visitor {
    /// Who it is.
    pub client: Introduction,
    handshake: Handshake<Card>,
}

impl Visitor {
    /// Gives the client the address of the worker that accepts it.
    pub(crate) fn welcome(self, address: &Address) {
        // A client that has gone is found out when we connect to it.
        let _ = self.handshake.send(&Card::new(address, self.client.number, 0), &[]);
    }
}

/// What has happened at a listener, or on a visit to one.
pub enum News {
    /// At the listener with this key.
    Visitor(Key, Box<Visitor>),
    /// The visit that this link stands for has been answered.
    Welcomed(LinkId, Box<Introduction>),
}

/// The client's side.
pub(super) struct Visit {
    pub handshake: Handshake<Card>,
    link: LinkId,
    server: SocketAddr,
    number: u32,
    unsent: Option<Card>,
}

impl Connector {
    pub fn open_listener(&mut self, address: SocketAddr) -> Result<(Key, SocketAddr)> {
        let opened = self.listen_on(Route::Tcp(address), true).map_err(|cause| match cause.kind() {
            ErrorKind::AddrInUse => {
                Error::new(Status::BUSY, format!("cannot listen on {address}: it is taken; pick another port"))
            }
            ErrorKind::AddrNotAvailable => {
                Error::new(Status::INVALID_ADDR, format!("cannot listen on {address}: this host has no such address"))
            }
            _ => Error::os(format_args!("listen on {address}"), cause),
        });
        opened.map(|(key, bound)| (key, bound.expect("the socket is TCP")))
    }

    pub fn close_listener(&mut self, listener: Key) {
        self.paused.retain(|&paused| paused != listener);
        let is_its = |watched: &Watched| matches!(watched, Watched::Visitor(_, at) if *at == listener);
        for key in self.watched.keys_where(is_its).into_iter().chain([listener]) {
            self.unwatch(key);
        }
    }

    /// Anything that is not a card of ours is dropped in silence: ports get scanned and health-checked.
    pub(super) fn hear_visitor(&mut self, key: Key) -> Option<News> {
        let Watched::Visitor(handshake, _) = &mut self.watched[key] else { return None };
        let heard = handshake.receive().transpose()?;
        let Some(Watched::Visitor(handshake, listener)) = self.unwatch(key) else { return None };
        let card = heard.ok().filter(|card| card.magic == MAGIC)?;
        let client = Introduction::new(&card, &handshake)
            .inspect_err(|error| log::warn!("turned a client away: {error}"))
            .ok()?;
        Some(News::Visitor(listener, Box::new(Visitor { client, handshake: *handshake })))
    }

    pub fn visit(
        &mut self,
        link: LinkId,
        server: SocketAddr,
        from: Option<SocketAddr>,
        number: u32,
        client_id: u64,
    ) -> Result<()> {
        let route = Route::Tcp(server);
        let started = route.connect(&self.resources, from).and_then(|socket| {
            let unsent = Some(Card::new(&self.address, number, client_id));
            let visit = Visit { handshake: Handshake::new(socket, route), link, server, number, unsent };
            self.watch(Watched::Visit(Box::new(visit)), EventFlags::OUT)
        });
        started.map(drop).map_err(|cause| failed_visit(server, cause))
    }

    /// Returns the visit's link and its result, once there is one.
    pub(super) fn continue_visit(&mut self, key: Key) -> Option<(LinkId, Result<Introduction>)> {
        let Watched::Visit(visit) = &mut self.watched[key] else { return None };
        let heard = match visit.unsent.take() {
            Some(card) => {
                visit.handshake.check_connected().and_then(|()| visit.handshake.send(&card, &[])).map(|()| None)
            }
            None => visit.handshake.receive(),
        };
        let Some(heard) = heard.transpose() else {
            self.watch_for(key, EventFlags::IN);
            return None;
        };
        let Some(Watched::Visit(visit)) = self.unwatch(key) else { return None };
        let is_ours = |card: &Card| card.magic == MAGIC && card.number == visit.number;
        let heard = heard.and_then(|card| Some(card).filter(is_ours).ok_or(ErrorKind::ConnectionReset.into()));
        let card = heard.map_err(|cause| failed_visit(visit.server, cause));
        Some((visit.link, card.and_then(|card| Introduction::new(&card, &visit.handshake))))
    }
}

fn failed_visit(server: SocketAddr, cause: io::Error) -> Error {
    let (status, why) = match cause.kind() {
        ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            (Status::REJECTED, "it turned us away, or does not run on rucx")
        }
        ErrorKind::ConnectionRefused => (Status::NOT_CONNECTED, "nothing listens there; start the server first"),
        ErrorKind::TimedOut | ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
            (Status::UNREACHABLE, "that host does not answer; check the address and any firewall")
        }
        _ => return Error::os(format_args!("connect to the listener at {server}"), cause),
    };
    Error::new(status, format!("cannot connect to the listener at {server}: {why}"))
}
