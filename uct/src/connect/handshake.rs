//! The two messages that open a lane: the dialer's [`Hello`] and the acceptor's [`Answer`].
//! Over a local socket they also carry the descriptors of shared memory.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rucx_ucs::fork::Private;
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use socket2::Socket;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::Route;
use crate::Identity;
use crate::address::Secret;

const MAX_FDS: usize = 3;

/// With it goes the dialer's doorbell: its memory, and its eventfd if it has one.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Hello {
    pub magic: [u8; 4],
    pub to: U64,
    pub secret: Secret,
    pub from: Identity,
}

/// With a welcome go the acceptor's doorbell, likewise, and the segment.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Answer {
    pub magic: [u8; 4],
    pub verdict: u8,
    pub ring_size: U32,
}

impl Answer {
    pub const WELCOME: u8 = 1;
    /// The acceptor has a lane to the dialer, or is opening one that takes precedence.
    pub const LATER: u8 = 2;
    /// The acceptor is another worker, or the secret is wrong.
    pub const STRANGER: u8 = 3;
    /// The acceptor has run out of memory or descriptors.
    pub const EXHAUSTED: u8 = 4;
}

/// A connection on which a message `M` is awaited.
pub struct Handshake<M> {
    pub socket: Private<Socket>,
    pub route: Route,
    /// What came with the message.
    pub fds: Vec<OwnedFd>,
    message: M,
    filled: usize,
}

impl<M: FromBytes + IntoBytes + Copy> Handshake<M> {
    pub fn new(socket: Private<Socket>, route: Route) -> Self {
        Self { socket, route, fds: Vec::new(), message: M::new_zeroed(), filled: 0 }
    }

    /// For a socket that has become writable after `connect`.
    pub fn check_connected(&self) -> io::Result<()> {
        self.socket.take_error()?.map_or(Ok(()), Err)
    }

    /// A new connection always has room for one short message.
    pub fn send(&self, message: &(impl IntoBytes + Immutable), fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(fds.is_empty() || control.push(SendAncillaryMessage::ScmRights(fds)));
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let sent = rustix::net::sendmsg(&self.socket, &[IoSlice::new(message.as_bytes())], &mut control, flags)?;
        if sent == size_of_val(message) { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
    }

    /// The message, once all of it has come. Nothing after it is read.
    pub fn receive(&mut self) -> io::Result<Option<M>> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let rest = IoSliceMut::new(&mut self.message.as_mut_bytes()[self.filled..]);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let received = match rustix::net::recvmsg(&self.socket, &mut [rest], &mut control, flags) {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
            other => other?,
        };
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(fds) = message {
                self.fds = fds.collect();
            }
        }
        self.filled += received.bytes;
        if received.bytes == 0 {
            Err(io::ErrorKind::ConnectionReset.into())
        } else if received.flags.contains(ReturnFlags::CTRUNC) {
            Err(Errno::MFILE.into())
        } else {
            Ok((self.filled == size_of::<M>()).then_some(self.message))
        }
    }
}

/// The pid at the other end of a local socket, or zero if it is in a namespace that we cannot see into.
/// Fails if it belongs to another user.
pub fn peer_of_our_user(socket: impl AsFd) -> io::Result<libc::pid_t> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let (fd, mut len) = (socket.as_fd().as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: the option fills a `ucred`. The safe wrappers cannot represent a pid of zero.
    if unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len) } != 0 {
        return Err(io::Error::last_os_error());
    }
    match rustix::process::geteuid().as_raw() {
        ours if ours == peer.uid => Ok(peer.pid),
        ours => Err(io::Error::other(format!(
            "the peer runs as uid {} and we run as uid {ours}; start both as one user, or add tcp to UCX_TLS",
            peer.uid
        ))),
    }
}
