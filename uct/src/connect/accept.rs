//! The listening side: admits callers that know our secret.

use std::io;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rucx_ucs::fork::Private;
use rucx_ucs::pool::Key;
use rucx_ucs::{Error, Result, Status};
use rustix::event::epoll::EventFlags;

use super::handshake::{Answer, Handshake, Hello, peer_of_our_user};
use super::{Connector, Outcome, Route, Watched};
use crate::WorkerId;
use crate::address::MAGIC;
use crate::lane::Kind;
use crate::shm::{Role, Segment};
use crate::tcp::TcpLane;

/// The most connections that may owe us a hello. The oldest makes way, and if it is a real peer it dials again.
const MAX_CALLERS: usize = 128;
/// How long peers are left waiting while there is no descriptor for them.
const SHORTAGE_PATIENCE: Duration = Duration::from_secs(2);

impl Connector {
    pub(super) fn listen(&mut self) -> Result<()> {
        if self.doorbell_fd.is_some() {
            let route = Route::Shm(self.address.identity.id());
            self.listen_on(route, false).map_err(|cause| Error::os("listen for peers on this host", cause))?;
            self.address.shm = true;
        }
        let resources = self.resources.clone();
        let ports = &resources.settings.tcp_port_range;
        for interface in &resources.interfaces {
            let mut tries =
                ports.clone().map(|port| self.listen_on(Route::Tcp(SocketAddr::new(interface.ip, port)), false));
            match tries.find(|tried| !matches!(tried, Err(cause) if cause.kind() == io::ErrorKind::AddrInUse)) {
                Some(Ok((_, bound))) => self.address.tcp.extend(bound),
                // An IPv6 address cannot be bound until the kernel has found it unique.
                Some(Err(cause)) if cause.kind() == io::ErrorKind::AddrNotAvailable => {}
                Some(Err(cause)) => return Err(Error::os(format_args!("listen on {}", interface.ip), cause)),
                None => {
                    let (first, last, ip) = (ports.start(), ports.end(), interface.ip);
                    let message = format!("every port of UCX_TCP_PORT_RANGE={first}-{last} is taken on {ip}; widen it");
                    return Err(Error::new(Status::BUSY, message));
                }
            }
        }
        Ok(())
    }

    pub(super) fn listen_on(&mut self, route: Route, for_clients: bool) -> io::Result<(Key, Option<SocketAddr>)> {
        let (socket, address) = route.socket(&self.resources)?;
        if for_clients || matches!(route, Route::Tcp(address) if address.port() != 0) {
            // A fixed port must not stay blocked by the connections of the last job.
            socket.set_reuse_address(true)?;
        }
        socket.bind(&address)?;
        socket.listen(i32::MAX)?;
        let bound = socket.local_addr()?.as_socket();
        Ok((self.watch(Watched::Listener { socket, route, for_clients }, EventFlags::IN)?, bound))
    }

    /// Takes one connection from the listener `key`.
    pub(super) fn accept(&mut self, key: Key) -> Option<Key> {
        let Watched::Listener { socket, route, for_clients } = &self.watched[key] else { return None };
        let accepted = socket.accept().map(|(socket, _)| match for_clients {
            true => Watched::Visitor(Box::new(Handshake::new(Private::new(socket), *route)), key),
            false => Watched::Caller(Handshake::new(Private::new(socket), *route)),
        });
        match accepted.and_then(|caller| self.watch(caller, EventFlags::IN)) {
            Ok(caller) => {
                self.short_since = None;
                self.callers.retain(|&waiting| self.watched.get(waiting).is_some());
                if self.callers.len() >= MAX_CALLERS {
                    self.callers.pop_front().and_then(|oldest| self.unwatch(oldest));
                }
                self.callers.push_back(caller);
                Some(caller)
            }
            Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::ConnectionAborted) => None,
            Err(cause) => {
                self.cope_with_shortage(key, cause);
                None
            }
        }
    }

    /// Follows a failure to accept at the listener `key`. The peer waits, in case descriptors come free, and in the
    /// end it is told.
    fn cope_with_shortage(&mut self, key: Key, cause: io::Error) {
        if self.reclaim_descriptors(&cause) {
            return;
        } else if self.short_since.is_none() {
            log::error!("{}", Error::os("accept a peer", cause));
        }
        let now = Instant::now();
        let since = *self.short_since.get_or_insert(now);
        if now - since < SHORTAGE_PATIENCE || self.turn_away(key).is_none() {
            self.watch_for(key, EventFlags::empty());
            self.paused.push(key);
        }
    }

    /// If `cause` is a lack of descriptors, drops the callers that owe a hello. Returns whether there were any.
    pub(super) fn reclaim_descriptors(&mut self, cause: &io::Error) -> bool {
        cause.raw_os_error() == Some(libc::EMFILE)
            && std::mem::take(&mut self.callers).into_iter().filter_map(|key| self.unwatch(key)).count() > 0
    }

    fn exhausted<T>(&mut self, caller: &Handshake<Hello>, cause: io::Error) -> Option<T> {
        if self.reclaim_descriptors(&cause) {
            return refuse(caller, Answer::LATER);
        }
        log::error!("{}", Error::os("share memory with a peer", cause));
        refuse(caller, Answer::EXHAUSTED)
    }

    fn turn_away(&mut self, key: Key) -> Option<()> {
        let Watched::Listener { socket, route, .. } = &self.watched[key] else { return None };
        self.spare = None;
        let told = socket.accept().ok().map(|(socket, _)| {
            let mut caller = Handshake::new(Private::new(socket), *route);
            // Closing with the hello unread would reset the connection.
            let _ = caller.receive();
            refuse::<()>(&caller, Answer::EXHAUSTED);
        });
        self.spare = self.epoll.try_clone().ok();
        told
    }

    pub(super) fn resume_listening(&mut self) {
        for key in std::mem::take(&mut self.paused) {
            self.watch_for(key, EventFlags::IN);
        }
    }

    /// Reads from the caller `key`, and answers it once its hello is whole.
    pub(super) fn hear_caller(&mut self, key: Key, has_lane: impl Fn(WorkerId) -> bool) -> Option<Outcome> {
        let Watched::Caller(caller) = &mut self.watched[key] else { return None };
        let heard = caller.receive().transpose()?;
        let Some(Watched::Caller(caller)) = self.unwatch(key) else { return None };
        let hello = match heard {
            Ok(hello) => Some(hello).filter(|hello| hello.magic == MAGIC)?,
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => return self.exhausted(&caller, cause),
            Err(_) => return None,
        };

        let (us, peer) = (self.address.identity.id(), hello.from.id());
        let pid = if caller.route.is_shm() { peer_of_our_user(&caller.socket).ok() } else { Some(0) };
        let admitted = hello.secret.matches(&self.address.secret) && hello.to.get() == us.0 && peer != us;
        match pid.filter(|_| admitted) {
            None => refuse(&caller, Answer::STRANGER),
            Some(_) if has_lane(peer) || (us < peer && self.has_greeted(peer)) => refuse(&caller, Answer::LATER),
            Some(pid) => {
                let route = caller.route;
                self.welcome(caller, pid).map(|lane| self.opened(hello.from, lane, route))
            }
        }
    }

    /// If the answer cannot be sent, the caller sees end-of-file and dials again.
    fn welcome(&mut self, mut caller: Handshake<Hello>, pid: libc::pid_t) -> Option<Kind> {
        if !caller.route.is_shm() {
            caller.send(&answer(Answer::WELCOME, 0), &[]).ok()?;
            return Some(Kind::Tcp(Box::new(TcpLane::new(caller.socket))));
        }
        let mapped = super::import_doorbell(std::mem::take(&mut caller.fds))
            .and_then(|doorbell| Ok((doorbell, Segment::create(self.resources.settings.shm_ring_size)?)));
        let (doorbell, (segment, segment_fd)) = match mapped {
            Ok(mapped) => mapped,
            Err(cause) => return self.exhausted(&caller, cause),
        };
        let mut fds = super::doorbell_fds(&self.doorbell, &self.doorbell_fd);
        fds.push(segment_fd.as_fd());
        caller.send(&answer(Answer::WELCOME, segment.ring_size()), &fds).ok()?;
        Some(self.shm_lane(segment, Role::Acceptor(caller.socket), pid, doorbell))
    }
}

fn answer(verdict: u8, ring_size: usize) -> Answer {
    Answer { magic: MAGIC, verdict, ring_size: (ring_size as u32).into() }
}

fn refuse<T>(caller: &Handshake<Hello>, verdict: u8) -> Option<T> {
    let _ = caller.send(&answer(verdict, 0), &[]);
    None
}
