//! A worker's relation to one other worker, from the first mention of it to its end.

use rucx_ucs::pool::Key;
use rucx_ucs::{Error, Status};

use crate::{Address, Identity, Lane};

/// Names a link of one node.
pub type LinkId = Key;

/// See the [module](self).
pub struct Link<T> {
    /// What the protocols keep for this peer.
    pub state: T,
    /// Carries the frames, once the link is open.
    pub lane: Lane,
    pub(crate) peer: Identity,
    /// Where to connect, until that has begun.
    pub(crate) address: Option<Box<Address>>,
    pub(crate) resource: usize,
    pub(crate) end: Option<Box<End>>,
}

impl<T: Default> Link<T> {
    pub(crate) fn new(peer: Identity) -> Self {
        Self { state: T::default(), lane: Lane::default(), peer, address: None, resource: 0, end: None }
    }
}

impl<T> Link<T> {
    /// Whether it is known who is at the other end. It is not for the link of a visit.
    pub fn has_peer(&self) -> bool {
        self.peer.id().0 != 0
    }

    /// Whether nobody has begun to connect it.
    pub fn is_dormant(&self) -> bool {
        self.address.is_some()
    }

    /// Who is at the other end.
    pub fn peer(&self) -> &Identity {
        &self.peer
    }

    /// The place in [`Resources::list`](crate::Resources::list) of what the link uses, or will try first.
    pub fn resource(&self) -> usize {
        self.resource
    }

    /// Why nothing more will arrive, if that is so. Every frame that the peer sent has been delivered by then.
    pub fn end(&self) -> Option<&End> {
        self.end.as_deref()
    }
}

/// How a link ended.
#[derive(Debug, Clone)]
pub struct End {
    /// The cause, naming the peer.
    pub error: Error,
    /// Whether the peer destroyed its worker, as opposed to vanishing or misbehaving.
    pub orderly: bool,
}

/// How a lane ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fault {
    Farewell,
    HungUp,
    Broken(rustix::io::Errno),
    Invalid,
}

impl Fault {
    pub fn explain(self, peer: &Identity) -> End {
        use rustix::io::Errno;
        let (status, what) = match self {
            Self::Farewell => (Status::CONNECTION_RESET, "has destroyed its worker, or exited".into()),
            Self::HungUp | Self::Broken(Errno::CONNRESET | Errno::PIPE) => {
                (Status::CONNECTION_RESET, "has died, or exited without destroying its worker; see its output".into())
            }
            Self::Broken(Errno::FAULT) => {
                (Status::INVALID_ADDR, "is cut off, since a buffer of ours was not valid memory; check it".into())
            }
            Self::Broken(cause) => {
                (Status::ENDPOINT_TIMEOUT, format!("no longer answers: {cause}; check that host and the network to it"))
            }
            Self::Invalid => (Status::IO_ERROR, "sent data that breaks the protocol; its memory may be corrupt".into()),
        };
        End { error: Error::new(status, format!("the peer {peer} {what}")), orderly: self == Self::Farewell }
    }
}
