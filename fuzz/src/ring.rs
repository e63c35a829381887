//! Ring records, mail and the rest of a segment's words. An input is a script in which the peer writes anything
//! anywhere, while a real lane polls, sends and resizes.
//!
//! Every frame must lie in the ring or the mailbox that it is read from, every send must stay in its own, and
//! draining must end.

use std::ops::Range;
use std::ptr::{self, NonNull};

use rucx_uct::fuzzing::{Layout, OpenLane};
use rucx_uct::{Flow, Frame, Span, Step};

use crate::input::{Input, size};
use crate::support::Calls;

const RING_SIZES: [usize; 3] = [4 << 10, 20 << 10, 64 << 10];
/// What follows a long record.
const GAP: usize = 512;

const RECORD: u8 = 0;
const WORD: u8 = 1;
const BYTES: u8 = 2;
const READ_UP_TO: u8 = 3;
const POLL: u8 = 4;
const SEND: u8 = 5;
const NARROW: u8 = 6;
const OPEN: u8 = 7;
const PULL: u8 = 8;

/// The peer's view of the segment.
struct Peer {
    start: NonNull<u8>,
    layout: Layout,
}

impl Peer {
    /// Writes as much of `bytes` as fits in `part`.
    fn write(&self, part: &Range<usize>, offset: usize, bytes: &[u8]) {
        let offset = offset % part.len();
        let len = bytes.len().min(part.len() - offset);
        // SAFETY: the part lies in the segment, and the lane is not running.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(part.start + offset).as_ptr(), len) };
    }

    fn view(&self, part: &Range<usize>) -> &[u8] {
        // SAFETY: the part lies in the segment, and callers keep the result only while the lane is not running.
        unsafe { std::slice::from_raw_parts(self.start.add(part.start).as_ptr(), part.len()) }
    }

    fn assert_within(&self, bytes: &[u8], ring: &Range<usize>) {
        let start = bytes.as_ptr().addr().wrapping_sub(self.start.addr().get());
        let holds = |part: &Range<usize>| part.start <= start && start.saturating_add(bytes.len()) <= part.end;
        assert!(holds(ring) || holds(&self.layout.mail), "{} bytes at {start} are outside {ring:?}", bytes.len());
    }
}

/// A header, from its type, its frame's kind and the distance to its payload.
fn record([first, second, third]: [u8; 3], len: usize) -> [u8; 8] {
    ((len as u64) << 32 | u64::from(u32::from_le_bytes([first, second, third, 0]))).to_le_bytes()
}

pub fn run(input: &[u8]) -> bool {
    let mut input = Input(input);
    let (ring_size, budget) = (input.pick(&RING_SIZES), input.pick(&[1 << 20, 4 << 10, 0]));
    let (mut lane, start) = OpenLane::new(ring_size, budget).unwrap();
    let peer = Peer { start, layout: lane.layout() };
    let Layout { mail, sides, read_up_to, incoming, outgoing } = &peer.layout;
    let (mut frames, mut shares) = (0, Vec::new());
    let mut check = |frame: Frame<'_>, flow| {
        peer.assert_within(frame.payload, incoming);
        frames += 1;
        assert!(frames < 100_000, "the frames never end");
        flow
    };

    // Coverage gives no hint of how near the end of the ring is, so most inputs are taken there by one long record.
    let first = match usize::from(input.byte() % 16) {
        0 => 0,
        places => ring_size - 32 * places,
    };
    if first > 0 {
        peer.write(incoming, 0, &record([2, 1, 16], first - 16 - GAP));
        assert!(lane.poll(&mut Calls(|_: Frame<'_>| Flow::More)));
        peer.write(incoming, 0, &[0; 8]);
    }

    while let Some(step) = input.step() {
        let part = |input: &mut Input<'_>| input.pick(&[incoming, mail, sides, outgoing]);
        match step % (PULL + 1) {
            RECORD => {
                let (at, low) = (first + input.size() * 32, [input.byte(), input.byte(), input.byte()]);
                peer.write(incoming, at, &record(low, input.size()));
            }
            WORD => peer.write(part(&mut input), input.size() * 8, &input.word().to_le_bytes()),
            BYTES => peer.write(part(&mut input), input.size(), input.bytes()),
            READ_UP_TO => {
                let place = if input.flag() { input.word() } else { input.size() as u64 };
                peer.write(&(*read_up_to..read_up_to + 8), 0, &place.to_le_bytes());
            }
            POLL => {
                let flow = input.pick(&[Flow::More, Flow::More, Flow::Enough, Flow::Invalid]);
                if !lane.poll(&mut Calls(|frame: Frame<'_>| check(frame, flow))) {
                    return false;
                }
            }
            SEND => {
                let (wanted, used, before) = (input.size(), input.size(), peer.view(incoming).to_vec());
                let room = if input.flag() { lane.frame_limit(wanted) } else { wanted };
                for _ in 0..=input.byte() % 32 {
                    lane.send_with(room, |to| {
                        peer.assert_within(to, outgoing);
                        to.fill(0xee);
                        used
                    });
                }
                assert!(peer.view(incoming) == before, "a send has written to the other ring");
            }
            NARROW => lane.narrow_if_idle(),
            OPEN => {
                let len = input.size() + 1;
                shares.extend(lane.direct().open(len).map(|share| (share, len)));
            }
            _ => shares.retain(|&(share, len)| {
                // SAFETY: the share is open for this length, and the lane cannot copy, so it uses no buffer.
                let step = unsafe { lane.direct().pull(share, Span { local: ptr::null_mut(), remote: 0, len }, 0) };
                !matches!(step, Step::Finished | Step::Spoiled)
            }),
        }
    }
    lane.drain(&mut Calls(|frame: Frame<'_>| check(frame, Flow::More)));
    frames > 0
}

pub fn seeds() -> Vec<Vec<u8>> {
    let record = |at: usize, kind: u8, len| [&[RECORD][..], &size(at / 32), &[kind, 1, 16], &size(len)].concat();
    let send = |len, times| [&[SEND][..], &size(len), &size(len), &[1, times]].concat();
    let read_up_to = |at| [&[READ_UP_TO, 0][..], &size(at)].concat();
    let word = |part, at: usize, word: u64| [&[WORD, part][..], &size(at / 8), &word.to_le_bytes()].concat();
    let (poll, first) = (vec![POLL, 0], record(0, 2, 16));
    let scripts = [
        vec![first.clone(), record(32, 2, 1000), poll.clone(), word(0, 0, 0), word(0, 1056, 4), poll.clone()],
        vec![word(1, 32, 0x08_01_01), record(0, 3, 16), poll, send(8, 2)],
        vec![first.clone(), send(1000, 9), read_up_to(3264), send(1000, 31), vec![NARROW, NARROW], send(3000, 3)],
        vec![first, vec![OPEN], size(40 << 10).to_vec(), vec![PULL, PULL]],
    ];
    let near_the_end = |ring| [vec![ring, 0, 4], record(0, 2, 64)].concat();
    let for_ring = |ring| scripts.iter().map(move |script| [vec![ring, 0, 0], script.concat()].concat());
    (0..3).flat_map(for_ring).chain((0..3).map(near_the_end)).collect()
}
