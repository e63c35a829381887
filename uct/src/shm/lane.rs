//! A lane over one segment: picks the mailbox or the ring for each frame, keeps their order, and sizes the ring.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use rucx_ucs::arch;
use rucx_ucs::fork::Private;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use socket2::Socket;

use super::mailbox::{self, Mailbox};
use super::patience::Patience;
use super::ring::{Header, Reader, Room, Writer};
use super::{Budget, Direct, Doorbell, Owner, Segment};
use crate::link::Fault;
use crate::{Flow, Frame, Gauges, Receiver};

/// A long message is cut into frames of this size, so that the two copies overlap.
const MAX_PAYLOAD: usize = 16 << 10;
/// What one poll takes at most, so that a flood leaves time for other lanes.
const MAX_BATCH: usize = 64;
/// Each lap costs the writer a look at the reader's cache line. A ring is widened while laps are quicker than this.
const QUICK_LAP: Duration = Duration::from_micros(20);
/// Wider rings than this pay only when the reader falls behind.
const WIDE_ENOUGH: usize = 64 << 10;

/// Which part of the segment is ours.
pub enum Role {
    /// Each of these two has the socket whose end-of-file reports the peer's death.
    Acceptor(Private<Socket>),
    Dialer(Private<Socket>),
    Both,
}

/// See the [module](self).
pub struct ShmLane {
    mailbox: Mailbox,
    pub patience: Patience,
    writer: Writer,
    reader: Reader,
    pub direct: Direct,
    frames_sent: u64,
    frames_received: u64,
    /// That count at the poller's last review.
    reviewed: Option<u64>,
    peer_sleeps: bool,
    doorbell: Arc<Doorbell>,
    budget: Arc<Budget>,
    lap_began: Instant,
    lap_was_full: bool,
    socket: Option<Private<Socket>>,
    /// The fields above point into it.
    _segment: Segment,
}

// SAFETY: the pointers lead into the segment, which moves with the lane.
unsafe impl Send for ShmLane {}

impl ShmLane {
    pub const EAGER_LIMIT: usize = 2 * MAX_PAYLOAD;

    /// `segment` is fresh, and `doorbell` is the peer's.
    pub fn new(segment: Segment, role: Role, owner: Owner, doorbell: Arc<Doorbell>, budget: Arc<Budget>) -> Self {
        let (us, them, socket) = match role {
            Role::Acceptor(socket) => (0, 1, Some(socket)),
            Role::Dialer(socket) => (1, 0, Some(socket)),
            Role::Both => (0, 0, None),
        };
        let header = segment.header();
        let peer_sleeps = doorbell.eventfd().is_some();
        if peer_sleeps {
            // Until the peer names its bit. It never asks for none, so no send can miss it.
            let _ = header.sides[them].notices.0.bell.compare_exchange(0, Doorbell::ALL, Relaxed, Relaxed);
        }
        // SAFETY: the lane owns the segment, and its role gives it one end of each part.
        let (mailbox, writer, reader, direct) = unsafe {
            (
                Mailbox::new(&header.mail.0[us], &header.mail.0[them]),
                Writer::new(segment.ring(them)),
                Reader::new(segment.ring(us)),
                Direct::new(&header.sides[us], &header.sides[them], owner),
            )
        };
        Self {
            mailbox,
            writer,
            reader,
            direct,
            frames_sent: 0,
            frames_received: 0,
            reviewed: None,
            patience: Patience::default(),
            peer_sleeps,
            doorbell,
            budget,
            lap_began: Instant::now(),
            lap_was_full: false,
            socket,
            _segment: segment,
        }
    }

    pub fn socket(&self) -> Option<&Private<Socket>> {
        self.socket.as_ref()
    }

    /// Whether a send of `len` bytes would make no call. The compiler then leaves out all that would.
    #[inline(always)]
    pub fn is_trivial(&self, len: usize) -> bool {
        len <= mailbox::CAPACITY && (self.mailbox.is_free() || self.writer.fits(len))
    }

    #[inline(always)]
    pub fn send(&mut self, frame: Frame<'_>) -> bool {
        self.send_with(
            frame.kind,
            frame.word,
            frame.payload.len(),
            #[inline(always)]
            |room| {
                // SAFETY: `room` has the payload's length, and is borrowed mutably.
                unsafe { arch::copy(frame.payload, room.as_mut_ptr()) };
                frame.payload.len()
            },
        )
    }

    #[inline(always)]
    pub fn send_with(&mut self, kind: u8, word: u64, room: usize, fill: impl FnOnce(&mut [u8]) -> usize) -> bool {
        if room <= mailbox::CAPACITY && self.mailbox.is_free() {
            self.mailbox.post(kind, word, room, fill);
            self.patience.sent(true);
        } else if (self.writer.fits(room) || self.make_room(room))
            && self.writer.write(self.mailbox.our_turn(), kind, word, room, fill)
        {
            self.mailbox.acknowledge();
            self.patience.sent(false);
        } else {
            return false;
        }
        self.frames_sent += 1;
        // No fence: if the peer has only just asked for the bell, its sweep finds this frame.
        let bell = self.direct.theirs().notices.0.bell.load(Relaxed);
        if bell != 0 {
            self.doorbell.ring(bell);
        }
        true
    }

    #[cold]
    fn make_room(&mut self, len: usize) -> bool {
        let worth_widening = match self.writer.refresh(len) {
            Room::Enough => return true,
            Room::Full => {
                self.lap_was_full = true;
                return false;
            }
            Room::Crowded => true,
            Room::LapIsOver => std::mem::take(&mut self.lap_was_full) || self.lap_was_quick(),
        };
        (worth_widening && self.widen() && self.writer.refresh(len) == Room::Enough) || self.writer.start_lap(len)
    }

    fn lap_was_quick(&mut self) -> bool {
        self.writer.capacity() < WIDE_ENOUGH && {
            let began = std::mem::replace(&mut self.lap_began, Instant::now());
            self.lap_began - began < QUICK_LAP
        }
    }

    fn widen(&mut self) -> bool {
        let growth = self.writer.wider() - self.writer.capacity();
        let granted = growth > 0 && self.budget.spend(growth);
        if granted {
            self.writer.widen();
        }
        granted
    }

    pub fn frame_limit(&mut self, wanted: usize) -> usize {
        let wanted = wanted.min(MAX_PAYLOAD);
        while self.writer.max_payload() < wanted && self.widen() {}
        wanted.min(self.writer.max_payload())
    }

    /// Gives the ring's growth back to the budget if nothing was written since the last call.
    pub(super) fn narrow_if_idle(&mut self, last_position: &mut usize) {
        let before = self.writer.capacity();
        if std::mem::replace(last_position, self.writer.position()) == self.writer.position()
            && before > Writer::MIN_CAPACITY
        {
            self.writer.narrow();
            self.budget.refund(before - self.writer.capacity());
        }
    }

    /// Whether a frame has arrived since the last call.
    pub(super) fn has_been_heard(&mut self) -> bool {
        self.reviewed.replace(self.frames_received) != Some(self.frames_received)
    }

    /// In both directions.
    pub(super) fn frames(&self) -> u64 {
        self.frames_sent + self.frames_received
    }

    pub fn gauges(&self) -> Gauges {
        let Self { frames_sent, frames_received, .. } = *self;
        let (backlog, capacity, taken) = (self.writer.unread(), self.writer.capacity(), self.writer.reader() as u64);
        Gauges { frames_sent, frames_received, backlog, capacity, is_blocked: backlog > 0, taken }
    }

    /// Asks the peer to set `bits` in our doorbell after each send.
    pub(super) fn ask_for_bell(&self, bits: u64) {
        self.direct.ours().notices.0.bell.store(bits, Relaxed);
    }

    #[inline(always)]
    pub fn has_input(&self) -> bool {
        self.mailbox.peek().is_some() || self.reader.peek() != Header::NONE
    }

    /// Delivers a batch of frames, and returns how many.
    #[inline(always)]
    pub fn poll(&mut self, receiver: &mut impl Receiver) -> Result<usize, Fault> {
        self.patience.answered();
        self.take_batch(receiver).inspect(|&count| self.frames_received += count as u64)
    }

    #[inline(always)]
    fn take_batch(&mut self, receiver: &mut impl Receiver) -> Result<usize, Fault> {
        let mut count = 0;
        loop {
            let header = self.reader.peek();
            let flow = if header.is_record(self.mailbox.their_turn()) {
                let Some(frame) = self.reader.take(header) else { return Err(Fault::Invalid) };
                let flow = receiver.frame(frame);
                self.reader.release();
                flow
            } else if header == Header::LAP_END {
                if !self.reader.start_lap() {
                    return Err(Fault::Invalid);
                }
                continue;
            } else if let Some(notice) = self.mailbox.peek() {
                // The notice makes visible any record that was written before it, and that one comes first.
                if self.reader.peek() != header {
                    continue;
                }
                match self.mailbox.take(notice) {
                    Some(frame) => receiver.frame(frame),
                    None => return Ok(count),
                }
            } else {
                // A record of the next turn implies mail.
                return if header == Header::NONE { Ok(count) } else { Err(Fault::Invalid) };
            };
            count += 1;
            match flow {
                Flow::More if count < MAX_BATCH => {}
                Flow::More | Flow::Enough => return Ok(count),
                Flow::Invalid => return Err(Fault::Invalid),
            }
        }
    }

    /// Delivers what the peer wrote before it closed its socket, and says how it went.
    pub fn drain(&mut self, receiver: &mut impl Receiver) -> Fault {
        let mut frames = 0;
        while self.has_input() {
            frames += match self.poll(receiver) {
                Err(fault) => return fault,
                Ok(count) => count.max(1),
            };
            // More than a ring and a mailbox can hold: the records lead in a circle.
            if frames > self.reader.max_records() + 2 {
                return Fault::Invalid;
            }
        }
        if self.direct.theirs().notices.0.farewell.load(Acquire) != 0 { Fault::Farewell } else { Fault::HungUp }
    }

    /// Asks the peer to ring when it has taken something. The caller must then try its send again.
    pub fn want_room(&self) {
        self.direct.ours().notices.0.wants_room.store(1, Relaxed);
        fence(SeqCst);
    }

    /// Follows a poll.
    #[inline(always)]
    pub fn tell_of_room(&self) {
        #[cold]
        fn tell(lane: &ShmLane) {
            // Pairs with `want_room`: either the peer sees the room that we made, or we see its wish.
            fence(SeqCst);
            let notices = &lane.direct.theirs().notices.0;
            if notices.wants_room.load(Relaxed) != 0 && notices.wants_room.swap(0, Relaxed) != 0 {
                lane.doorbell.ring(notices.bell.load(Relaxed));
            }
        }
        if self.peer_sleeps {
            tell(self);
        }
    }

    /// Makes the peer's descriptor readable.
    pub fn nudge(&self) {
        // A full socket has nudges enough, and a dead peer is noticed elsewhere.
        self.socket.as_ref().map(|socket| rustix::net::send(socket, &[0], SendFlags::DONTWAIT | SendFlags::NOSIGNAL));
    }

    /// Takes the peer's nudges. Returns whether it has closed its socket.
    pub fn has_hung_up(&self) -> bool {
        let Some(socket) = &self.socket else { return false };
        let mut received = std::iter::repeat_with(|| rustix::net::recv(socket, &mut [0], RecvFlags::DONTWAIT));
        received
            .find(|it| !matches!(it, Ok((1, _))))
            .is_some_and(|last| !matches!(last, Err(Errno::AGAIN | Errno::INTR)))
    }

    pub fn say_farewell(&self) {
        self.direct.ours().notices.0.farewell.store(1, Release);
    }
}

impl Drop for ShmLane {
    /// The buffers of all transfers go back to their owners after this, so the peer must be done with them.
    fn drop(&mut self) {
        self.direct.revoke_offers();
        if let Some(socket) = &self.socket {
            let pause = Timespec { tv_sec: 0, tv_nsec: 100_000 };
            let hung_up = || rustix::event::poll(&mut [PollFd::new(socket, PollFlags::RDHUP)], Some(&pause)) == Ok(1);
            while self.direct.stop_receiving() && !hung_up() {}
        }
        self.budget.refund(self.writer.capacity() - Writer::MIN_CAPACITY);
    }
}
