//! Lanes against a queue for each direction, and against a peer whose memory is corrupt.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use rucx_ucs::fork::Private;
use socket2::{Domain, Socket, Type};

use super::{Budget, Doorbell, Owner, Role, Segment, ShmLane};
use crate::link::Fault;
use crate::{Flow, Frame, MAX_KIND, Receiver};

const NARROW: usize = 4 << 10;
const WIDE: usize = 256 << 10;

struct Calls<F>(F);

impl<F: FnMut(Frame<'_>) -> Flow> Receiver for Calls<F> {
    fn frame(&mut self, frame: Frame<'_>) -> Flow {
        self.0(frame)
    }

    fn landing(&mut self, _: u8, _: u64, _: usize) -> Option<NonNull<u8>> {
        None
    }

    fn landed(&mut self, _: u8, _: u64, _: usize) -> Flow {
        unreachable!("no place was given")
    }
}

fn lane(segment: Segment, role: Role, budget: &Arc<Budget>) -> ShmLane {
    ShmLane::new(segment, role, Owner::OutOfReach, Arc::new(Doorbell::anonymous(None).unwrap()), Arc::clone(budget))
}

/// Two lanes, and the memory that they share.
fn pair(ring_size: usize, budget: &Arc<Budget>) -> ([ShmLane; 2], File) {
    let (segment, fd) = Segment::create(ring_size).unwrap();
    let imported = Segment::import(fd.try_clone().unwrap(), ring_size).unwrap();
    let (one, other) = Socket::pair(Domain::UNIX, Type::SEQPACKET, None).unwrap();
    let acceptor = lane(segment, Role::Acceptor(Private::new(one)), budget);
    ([acceptor, lane(imported, Role::Dialer(Private::new(other)), budget)], fd.into())
}

fn scrambled(number: u64) -> u64 {
    (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

fn kind_of(word: u64) -> u8 {
    word as u8 & MAX_KIND
}

fn bytes_of(word: u64) -> impl Iterator<Item = u8> {
    (0..).map(move |at: u64| (word.wrapping_mul(2 * at + 1) >> 56) as u8)
}

/// Sends the frame that `word` stands for, with `len` bytes in a room of `room`.
fn send(lane: &mut ShmLane, word: u64, room: usize, len: usize) -> bool {
    let payload: Vec<_> = bytes_of(word).take(room).collect();
    if len == room {
        return lane.send(Frame { kind: kind_of(word), word, payload: &payload });
    }
    lane.send_with(kind_of(word), word, room, |to| {
        // What is left beyond `len` must never be taken for a header.
        to.copy_from_slice(&payload);
        len
    })
}

fn check(frame: Frame<'_>, (word, len): (u64, usize)) {
    assert_eq!((frame.kind, frame.word, frame.payload.len()), (kind_of(word), word, len));
    assert!(frame.payload.iter().copied().eq(bytes_of(word).take(len)), "wrong bytes among {len}");
}

/// What one lane has yet to receive.
type Queue = VecDeque<(u64, usize)>;

fn poll(lane: &mut ShmLane, queue: &mut Queue, flow: Flow) {
    let before = queue.len();
    let count = lane.poll(&mut Calls(|frame: Frame<'_>| {
        check(frame, queue.pop_front().expect("no frame arrives that was not sent"));
        flow
    }));
    assert_eq!(count, Ok(before - queue.len()));
}

fn poll_all(lane: &mut ShmLane, queue: &mut Queue) {
    for _ in 0..queue.len() + 2 {
        if lane.has_input() {
            poll(lane, queue, Flow::More);
        }
    }
    assert_eq!((lane.has_input(), queue.len()), (false, 0));
}

/// As two sweeps do that find no traffic between them.
fn narrow(lane: &mut ShmLane) {
    let mut position = usize::MAX;
    lane.narrow_if_idle(&mut position);
    lane.narrow_if_idle(&mut position);
}

#[derive(Debug, Clone, Copy)]
enum Action {
    // Without `ask`, the size may be above the lane's limit, as for a short message.
    Send { room: usize, used: usize, ask: bool, times: usize },
    Poll(Flow),
    PollAll,
    Narrow,
}

fn actions() -> impl Strategy<Value = Action> {
    let room = prop_oneof![4 => 0..20_usize, 2 => 20..300_usize, 2 => 300..2100_usize, 1 => 2100..20_000_usize];
    let used = prop_oneof![Just(usize::MAX), 0..300_usize];
    let times = prop_oneof![6 => Just(1), 1 => 1..40_usize];
    let sends = (room, used, any::<bool>(), times);
    prop_oneof![
        8 => sends.prop_map(|(room, used, ask, times)| Action::Send { room, used, ask, times }),
        2 => Just(Action::Poll(Flow::Enough)),
        2 => Just(Action::Poll(Flow::More)),
        2 => Just(Action::PollAll),
        1 => Just(Action::Narrow),
    ]
}

/// Each lane sends to the next, which for a single one is itself.
fn follow(script: Vec<(usize, Action)>, lanes: &mut [ShmLane]) {
    let (mut queues, mut words) = (vec![Queue::new(); lanes.len()], (0..).map(scrambled));
    for (side, action) in script {
        let (us, them) = (side % lanes.len(), (side + 1) % lanes.len());
        let lane = &mut lanes[us];
        match action {
            Action::Send { room, used, ask, times } => {
                for word in words.by_ref().take(times) {
                    let room = if ask { lane.frame_limit(room) } else { room };
                    if send(lane, word, room, used.min(room)) {
                        queues[them].push_back((word, used.min(room)));
                    } else {
                        assert!(!ask || !queues[them].is_empty(), "an empty lane refused {room} bytes, its own limit");
                    }
                }
            }
            Action::Poll(flow) => poll(lane, &mut queues[us], flow),
            Action::PollAll => poll_all(lane, &mut queues[us]),
            Action::Narrow => narrow(lane),
        }
    }
    lanes.iter_mut().zip(&mut queues).for_each(|(lane, queue)| poll_all(lane, queue));
}

fn holds_exactly(budget: &Budget, bytes: usize) -> bool {
    budget.spend(bytes) && !budget.spend(1)
}

/// Words such as headers are made of, since random ones would hardly ever pass the first check.
fn garbage() -> impl Strategy<Value = Vec<u64>> {
    let len = prop_oneof![0..100_u64, 3900..4200_u64, 0..=u64::from(u32::MAX)];
    let header = (0..6_u64, any::<u16>(), len).prop_map(|(low, middle, len)| low | u64::from(middle) << 8 | len << 32);
    vec(prop_oneof![1 => any::<u64>(), 2 => 0..8_u64, 6 => header], 1..24)
}

/// Two lanes whose whole segment has been overwritten with `words`, again and again.
fn corrupted(words: &[u64]) -> [ShmLane; 2] {
    let (lanes, memory) = pair(NARROW, &Arc::new(Budget::new(0)));
    let len = memory.metadata().unwrap().len() as usize;
    let bytes: Vec<_> = words.iter().cycle().flat_map(|word| word.to_ne_bytes()).take(len).collect();
    memory.write_all_at(&bytes, 0).unwrap();
    lanes
}

/// Reads every byte, and stops the test when there are more frames than a ring can hold.
fn bounded_receiver() -> impl Receiver {
    let mut frames = 0;
    Calls(move |frame: Frame<'_>| {
        frames += 1;
        assert!(frames <= NARROW, "the frames never end");
        assert!(frame.payload.len() < NARROW, "a frame is longer than its ring");
        std::hint::black_box(frame.payload.to_vec());
        Flow::More
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_lane_behaves_as_a_queue(
        script in vec((0..2_usize, actions()), 0..300),
        to_itself: bool,
        ring_size in prop_oneof![Just(NARROW), Just(5 * NARROW), Just(WIDE)],
        allowed in prop_oneof![Just(0), Just(4 * NARROW), Just(2 * WIDE)],
    ) {
        let budget = Arc::new(Budget::new(allowed));
        match to_itself {
            true => follow(script, &mut [lane(Segment::anonymous(ring_size).unwrap(), Role::Both, &budget)]),
            false => follow(script, &mut pair(ring_size, &budget).0),
        }
        assert!(holds_exactly(&budget, allowed), "closed lanes have not returned what they took");
    }

    #[test]
    fn polling_garbage_gives_a_fault_or_frames_in_bounds(words in garbage()) {
        let [mut lane, _peer] = corrupted(&words);
        for round in 0..100 {
            send(&mut lane, scrambled(round as u64), 17 * round, 17 * round);
            if let Err(fault) = lane.poll(&mut bounded_receiver()) {
                assert_eq!(fault, Fault::Invalid);
                break;
            }
        }
    }
}

/// Sends until the lane is full, and returns how much payload it took.
fn flood(lane: &mut ShmLane, queue: &mut Queue) -> usize {
    let words = (0..).map(scrambled).take_while(|&word| send(lane, word, 1000, 1000));
    queue.extend(words.map(|word| (word, 1000)));
    1000 * queue.len()
}

#[rstest]
fn a_crowded_ring_grows_as_far_as_the_budget_lets_it(#[values(NARROW, 8 * NARROW, WIDE)] size: usize) {
    let ([mut sender, _receiver], _) = pair(WIDE, &Arc::new(Budget::new(size - NARROW)));
    let taken = flood(&mut sender, &mut Queue::new());
    assert!(size / 2 < taken && taken <= size, "{taken} bytes");
}

/// Two lanes, of which the first has filled a wide ring and then narrowed it.
fn narrowed(budget: &Arc<Budget>) -> ([ShmLane; 2], File) {
    let (([mut sender, mut receiver], memory), mut queue) = (pair(WIDE, budget), Queue::new());
    assert!(flood(&mut sender, &mut queue) > WIDE / 2);
    poll_all(&mut receiver, &mut queue);
    narrow(&mut sender);
    ([sender, receiver], memory)
}

fn assert_narrow(memory: &File) {
    let used = memory.metadata().unwrap().blocks() as usize * 512;
    assert!(used <= 4 * rustix::param::page_size(), "{used} bytes are in use");
}

#[test]
fn an_idle_ring_returns_its_memory_and_its_budget() {
    let budget = Arc::new(Budget::new(WIDE));
    let (_lanes, memory) = narrowed(&budget);
    assert_narrow(&memory);
    assert!(holds_exactly(&budget, WIDE));
}

#[rstest]
fn two_threads_get_every_byte_in_order(#[values(NARROW, WIDE)] ring_size: usize) {
    const FRAMES: u64 = 30_000;
    let frame = |number| {
        let word = scrambled(number);
        (word, (word >> 8) as usize % [17, 17, 200, 1500][(word >> 40) as usize % 4])
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    let exchange = |mut lane: ShmLane| {
        let (mut sent, mut received) = (0, 0);
        while sent < FRAMES || received < FRAMES {
            let (before, (word, len)) = (sent + received, frame(sent));
            sent += u64::from(sent < FRAMES && send(&mut lane, word, len, len));
            let mut receiver = Calls(|arrived: Frame<'_>| {
                check(arrived, frame(received));
                received += 1;
                Flow::More
            });
            lane.poll(&mut receiver).unwrap();
            if sent + received == before {
                assert!(Instant::now() < deadline, "stuck with {sent} sent and {received} received");
                narrow(&mut lane);
                std::thread::yield_now();
            }
        }
    };
    let (lanes, _) = pair(ring_size, &Arc::new(Budget::new(2 * WIDE)));
    std::thread::scope(|scope| lanes.into_iter().for_each(|lane| _ = scope.spawn(|| exchange(lane))));
}

#[test]
fn a_narrowed_ring_stays_narrow_while_the_budget_is_spent() {
    let budget = Arc::new(Budget::new(WIDE));
    let ([mut sender, mut receiver], memory) = narrowed(&budget);
    assert!(holds_exactly(&budget, WIDE));
    for word in (0..1000).map(scrambled) {
        assert!(send(&mut sender, word, 1000, 1000));
        poll_all(&mut receiver, &mut Queue::from([(word, 1000)]));
    }
    assert_narrow(&memory);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4096,
        ..Default::default() })]

    #[test]
    fn draining_garbage_ends(words in garbage()) {
        let [mut lane, _peer] = corrupted(&words);
        lane.drain(&mut bounded_receiver());
    }
}
