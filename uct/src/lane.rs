//! The one place that tells transports apart on the way out.

use rucx_ucs::arch;

use crate::shm::{Direct, ShmLane};
use crate::tcp::TcpLane;
use crate::{Frame, MAX_KIND};

/// A point in a lane's output. A lane may hold frames back, and a send is complete only once it has
/// [passed](Lane::has_passed) on everything before such a point.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ticket(u64);

/// What a lane has carried, and how full it is.
#[derive(Debug, Clone, Copy, Default)]
pub struct Gauges {
    /// Since it opened.
    pub frames_sent: u64,
    /// Likewise.
    pub frames_received: u64,
    /// The bytes that we have sent and that are still in our memory.
    pub backlog: usize,
    /// How many of those there may be.
    pub capacity: usize,
    /// Whether the peer has yet to take some of those.
    pub is_blocked: bool,
    /// Changes when it does. Frames that merely fill a buffer leave it alone.
    pub taken: u64,
}

/// A reliable, ordered channel of frames to one peer. Any send may find it full, and is then tried again later.
#[derive(Default)]
pub struct Lane(pub(crate) Kind);

#[derive(Default)]
#[expect(clippy::large_enum_variant, reason = "a box would put one more load on the path of a short message")]
pub(crate) enum Kind {
    /// Not open yet, or no longer.
    #[default]
    Shut,
    /// Also serves a worker's link to itself.
    Shm(ShmLane),
    Tcp(Box<TcpLane>),
}

impl Lane {
    /// Whether frames can be sent.
    pub fn is_open(&self) -> bool {
        !matches!(self.0, Kind::Shut)
    }

    /// Sends `frame` if the peer can have it before this returns.
    #[inline(always)]
    pub fn send_at_once(&mut self, frame: Frame<'_>) -> bool {
        debug_assert!(frame.kind <= MAX_KIND);
        match &mut self.0 {
            Kind::Shm(lane) => lane.send(frame),
            Kind::Shut | Kind::Tcp(_) => false,
        }
    }

    /// Like [`Lane::send_at_once`], if that is only a few stores.
    #[inline(always)]
    pub fn send_tiny(&mut self, frame: Frame<'_>) -> bool {
        matches!(&self.0, Kind::Shm(lane) if lane.is_trivial(frame.payload.len())) && self.send_at_once(frame)
    }

    /// Like [`Lane::send_with`], if the peer can have the frame before this returns.
    #[inline(always)]
    pub fn send_with_at_once(
        &mut self,
        kind: u8,
        word: u64,
        room: usize,
        fill: impl FnOnce(&mut [u8]) -> usize,
    ) -> bool {
        match &mut self.0 {
            Kind::Shm(lane) => lane.send_with(kind, word, room, fill),
            Kind::Shut | Kind::Tcp(_) => false,
        }
    }

    /// How much of `wanted` bytes one frame can carry. It is all of them up to a kibibyte.
    pub fn frame_limit(&mut self, wanted: usize) -> usize {
        match &mut self.0 {
            Kind::Shm(lane) => lane.frame_limit(wanted),
            Kind::Shut | Kind::Tcp(_) => wanted.min(TcpLane::MAX_PAYLOAD),
        }
    }

    /// Sends a frame whose payload `fill` writes. It is given `room` bytes, at most the [limit](Self::frame_limit),
    /// and returns how many it used. It is not called if the lane is full.
    pub fn send_with(&mut self, kind: u8, word: u64, room: usize, fill: impl FnOnce(&mut [u8]) -> usize) -> bool {
        debug_assert!(kind <= MAX_KIND);
        match &mut self.0 {
            Kind::Shut => false,
            Kind::Shm(lane) => lane.send_with(kind, word, room, fill),
            Kind::Tcp(lane) => lane.output.push_with(kind, word, room, fill),
        }
    }

    /// Sends a copy of `frame`.
    pub fn send(&mut self, frame: Frame<'_>) -> bool {
        self.send_with(frame.kind, frame.word, frame.payload.len(), |room| {
            // SAFETY: `room` has the payload's length, and is borrowed mutably.
            unsafe { arch::copy(frame.payload, room.as_mut_ptr()) };
            room.len()
        })
    }

    /// Sends `frame`, without a copy where that is faster.
    ///
    /// # Safety
    /// The payload stays readable until the lane has passed a later ticket, [let go](Self::let_go), or been dropped.
    pub unsafe fn send_borrowed(&mut self, frame: Frame<'_>) -> bool {
        match &mut self.0 {
            // SAFETY: the caller's promise.
            Kind::Tcp(lane) if frame.payload.len() >= TcpLane::WORTH_BORROWING => unsafe {
                lane.output.push_borrowed(frame)
            },
            _ => self.send(frame),
        }
    }

    /// Copies every payload that is still borrowed.
    pub fn let_go(&mut self) {
        if let Kind::Tcp(lane) = &mut self.0
            && lane.output.is_holding()
        {
            lane.output.let_go();
        }
    }

    /// Whether frames wait in the lane for [`Lane::push_out`], so that a burst is cheaper than its parts.
    pub fn batches(&self) -> bool {
        matches!(self.0, Kind::Tcp(_))
    }

    /// Whether a batch has grown so large that holding it longer gains nothing.
    pub fn batch_is_full(&self) -> bool {
        matches!(&self.0, Kind::Tcp(lane) if lane.output.is_full_batch())
    }

    /// Whether a small frame sent now could be pushed out whole.
    pub fn has_room_now(&self) -> bool {
        match &self.0 {
            Kind::Shut => false,
            Kind::Shm(_) => true,
            Kind::Tcp(lane) => lane.is_writable(),
        }
    }

    /// Passes on the frames held back, as far as possible. Returns whether any bytes moved.
    pub fn push_out(&mut self) -> bool {
        match &mut self.0 {
            Kind::Tcp(lane) => lane.push_out(),
            Kind::Shut | Kind::Shm(_) => false,
        }
    }

    /// The point after everything sent so far.
    pub fn ticket(&self) -> Ticket {
        match &self.0 {
            Kind::Tcp(lane) => Ticket(lane.output.queued()),
            Kind::Shut | Kind::Shm(_) => Ticket(0),
        }
    }

    /// Whether everything before `ticket` will reach the peer even if this process exits.
    pub fn has_passed(&self, ticket: Ticket) -> bool {
        match &self.0 {
            Kind::Tcp(lane) => lane.output.written() >= ticket.0,
            Kind::Shut | Kind::Shm(_) => true,
        }
    }

    /// Whether any frame is held back.
    pub fn is_holding(&self) -> bool {
        !self.has_passed(self.ticket())
    }

    /// The size up to which sending a message unasked beats the round trip of asking first.
    pub fn eager_limit(&self) -> usize {
        match &self.0 {
            Kind::Tcp(_) => TcpLane::MAX_PAYLOAD,
            Kind::Shut | Kind::Shm(_) => ShmLane::EAGER_LIMIT,
        }
    }

    /// Has the peer's async thread look at this lane, if frames alone would not make it.
    pub fn nudge(&self) {
        if let Kind::Shm(lane) = &self.0 {
            lane.nudge();
        }
    }

    /// Has the peer take the end of this process for an orderly one. Returns `false` if only a frame can tell it so.
    pub fn mark_as_leaving(&self) -> bool {
        let Kind::Shm(lane) = &self.0 else { return false };
        lane.say_farewell();
        true
    }

    /// For reports.
    pub fn gauges(&self) -> Gauges {
        match &self.0 {
            Kind::Shut => Gauges::default(),
            Kind::Shm(lane) => lane.gauges(),
            Kind::Tcp(lane) => lane.gauges(),
        }
    }

    /// Whether the peer is reached without a network.
    pub fn is_local(&self) -> bool {
        matches!(self.0, Kind::Shm(_))
    }

    /// The means to copy between the two workers' own buffers, where there is one.
    pub fn direct(&mut self) -> Option<&mut Direct> {
        match &mut self.0 {
            Kind::Shm(lane) => Some(&mut lane.direct),
            Kind::Shut | Kind::Tcp(_) => None,
        }
    }
}
