//! A lane whose segment lies open to a fuzz target, which plays the peer.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use rucx_ucs::fork::Private;
use socket2::{Domain, Socket, Type};

use super::mailbox::Half;
use super::segment::{HEADER_SIZE, Header, Side};
use super::{Budget, Direct, Doorbell, Owner, Role, Segment, ShmLane};
use crate::Receiver;

/// Where the parts of a segment are, as offsets.
pub struct Layout {
    /// Both halves of the mailbox.
    pub mail: Range<usize>,
    /// The notices and the slots of both sides.
    pub sides: Range<usize>,
    /// The word in which the peer says how far it has read.
    pub read_up_to: usize,
    /// The ring that the lane reads.
    pub incoming: Range<usize>,
    /// The ring that it writes.
    pub outgoing: Range<usize>,
}

/// See the [module](self).
pub struct OpenLane {
    lane: ShmLane,
    position: usize,
    ring_size: usize,
}

impl OpenLane {
    /// An acceptor's lane, without cross-memory attach. Its peer has hung up, so dropping it waits for nobody.
    pub fn new(ring_size: usize, budget: usize) -> std::io::Result<(Self, NonNull<u8>)> {
        let segment = Segment::anonymous(ring_size)?;
        let (start, ring_size) = (NonNull::from(segment.header()).cast(), segment.ring_size());
        let role = Role::Acceptor(Private::new(Socket::pair(Domain::UNIX, Type::SEQPACKET, None)?.0));
        let doorbell = Arc::new(Doorbell::anonymous(None)?);
        let lane = ShmLane::new(segment, role, Owner::OutOfReach, doorbell, Arc::new(Budget::new(budget)));
        Ok((Self { lane, position: 0, ring_size }, start))
    }

    /// Of its segment, which starts at the address that [`OpenLane::new`] gave.
    pub fn layout(&self) -> Layout {
        let (mail, sides) = (offset_of!(Header, mail), offset_of!(Header, sides));
        let ring = |index: usize| HEADER_SIZE + index * self.ring_size..HEADER_SIZE + (index + 1) * self.ring_size;
        Layout {
            mail: mail..mail + size_of::<[Half; 2]>(),
            sides: sides..sides + 2 * size_of::<Side>(),
            read_up_to: sides + size_of::<Side>() + offset_of!(Side, read_up_to),
            incoming: ring(0),
            outgoing: ring(1),
        }
    }

    /// Returns `false` if the lane has found a fault.
    pub fn poll(&mut self, receiver: &mut impl Receiver) -> bool {
        !self.lane.has_input() || self.lane.poll(receiver).is_ok()
    }

    /// As when the peer's death is noticed.
    pub fn drain(&mut self, receiver: &mut impl Receiver) {
        self.lane.drain(receiver);
    }

    /// As [`Lane::send_with`](crate::Lane::send_with).
    pub fn send_with(&mut self, room: usize, fill: impl FnOnce(&mut [u8]) -> usize) -> bool {
        self.lane.send_with(1, 0, room, fill)
    }

    /// As [`Lane::frame_limit`](crate::Lane::frame_limit).
    pub fn frame_limit(&mut self, wanted: usize) -> usize {
        self.lane.frame_limit(wanted)
    }

    /// As when memory is short.
    pub fn narrow_if_idle(&mut self) {
        self.lane.narrow_if_idle(&mut self.position);
    }

    /// Its copies all fail, but it keeps their accounts in the segment.
    pub fn direct(&mut self) -> &mut Direct {
        &mut self.lane.direct
    }
}
