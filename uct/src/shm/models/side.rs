//! A real lane, whose payloads loom watches.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rucx_ucs::fork::Private;
use socket2::{Domain, Socket, Type};

use crate::shm::ring::Writer;
use crate::shm::{Budget, Doorbell, Owner, Role, Segment, ShmLane};
use crate::{Flow, Frame, Receiver};

/// Enough for a ring and the segment's header.
pub const WORDS: usize = 160;

pub struct Side {
    pub lane: ShmLane,
    pub sent: u64,
    pub received: u64,
}

/// Two sides with the smallest rings. Each is given its own doorbell.
pub fn pair(doorbells: [Arc<Doorbell>; 2]) -> [Side; 2] {
    let (segment, fd) = Segment::create(Writer::MIN_CAPACITY).unwrap();
    let imported = Segment::import(fd, Writer::MIN_CAPACITY).unwrap();
    let (one, other) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None).unwrap();
    let [first, second] = doorbells;
    [(segment, Role::Acceptor(Private::new(one)), second), (imported, Role::Dialer(Private::new(other)), first)].map(
        |(segment, role, peers_doorbell)| {
            let lane = ShmLane::new(segment, role, Owner::OutOfReach, peers_doorbell, Arc::new(Budget::new(0)));
            Side { lane, sent: 0, received: 0 }
        },
    )
}

/// The first word of a payload, and each that lies where a header may stand on another lap.
fn watched<'a>(payload: *const [u8]) -> impl Iterator<Item = &'a AtomicU64> {
    let words = (0..payload.len() / 8).map(move |index| (index, payload.cast::<AtomicU64>().wrapping_add(index)));
    let wanted = words.filter(|(index, word)| *index == 0 || word.addr().is_multiple_of(32));
    // SAFETY: payloads are aligned to a word, and lie in a segment that outlives the caller.
    wanted.map(|(_, word)| unsafe { &*word })
}

/// As a header it is invalid, so a reader that takes old payload for one fails.
fn content(number: u64) -> u64 {
    number << 8 | 0xff
}

impl Side {
    /// Sends the next frame, if there is room.
    pub fn send(&mut self, len: usize) -> bool {
        let number = self.sent + 1;
        let taken = self.lane.send_with(1, number, len, |room| {
            watched(std::ptr::from_mut(room)).for_each(|word| word.write_plainly(content(number)));
            len
        });
        self.sent += u64::from(taken);
        taken
    }

    /// Takes at most one frame.
    pub fn poll(&mut self) {
        self.poll_with(Flow::Enough);
    }

    /// As the node's poll does, for a receiver that answers each frame with `flow`.
    pub fn poll_with(&mut self, flow: Flow) {
        if self.lane.has_input() {
            self.lane.poll(&mut Expecting(&mut self.received, flow)).expect("the peer is correct");
            self.lane.tell_of_room();
        }
    }

    /// For when the other thread has ended.
    pub fn receive_the_rest(&mut self, sent: u64) {
        (self.received..=sent).for_each(|_| self.poll());
        assert_eq!(self.received, sent, "a frame is lost");
    }
}

/// Counts frames, each of which must be the next.
struct Expecting<'a>(&'a mut u64, Flow);

impl Receiver for Expecting<'_> {
    fn frame(&mut self, frame: Frame<'_>) -> Flow {
        *self.0 += 1;
        assert_eq!(frame.word, *self.0, "a frame is out of order");
        watched(frame.payload).for_each(|word| assert_eq!(word.read_plainly(), content(*self.0)));
        self.1
    }

    fn landing(&mut self, _: u8, _: u64, _: usize) -> Option<NonNull<u8>> {
        None
    }

    fn landed(&mut self, _: u8, _: u64, _: usize) -> Flow {
        unreachable!("no place was given")
    }
}
