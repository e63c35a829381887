//! An `Output` joined to an `Input` by a stream that takes and gives bytes in any cuts.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{IoSliceMut, Read};
use std::ptr::NonNull;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;
use zerocopy::IntoBytes;

use super::input::Input;
use super::output::Output;
use super::{Header, TcpLane};
use crate::link::Fault;
use crate::{Flow, Frame, MAX_KIND, Receiver};

/// Checks frames against those that were sent. Bits of a frame's word say how it is taken.
#[derive(Default)]
struct Checker {
    awaited: VecDeque<(u8, u64, Vec<u8>)>,
    place: Option<Vec<u8>>,
}

impl Receiver for Checker {
    fn frame(&mut self, Frame { kind, word, payload }: Frame<'_>) -> Flow {
        assert!(self.place.is_none(), "a frame passed one that is landing");
        let wanted = self.awaited.pop_front().expect("no frame arrives that was not sent");
        assert_eq!((kind, word, payload.len()), (wanted.0, wanted.1, wanted.2.len()));
        assert!(payload == wanted.2, "wrong bytes among {}", payload.len());
        if word >> 8 & 3 == 0 { Flow::Enough } else { Flow::More }
    }

    fn landing(&mut self, _: u8, word: u64, len: usize) -> Option<NonNull<u8>> {
        (word >> 10 & 1 == 0).then(|| NonNull::new(self.place.insert(vec![0; len]).as_mut_ptr()))?
    }

    fn landed(&mut self, kind: u8, word: u64, len: usize) -> Flow {
        let place = self.place.take().expect("a place was given");
        assert_eq!(len, place.len());
        self.frame(Frame { kind, word, payload: &place })
    }
}

#[derive(Default)]
struct Connection {
    output: Output,
    /// The payloads that `output` has borrowed.
    lent: Vec<Vec<u8>>,
    stream: VecDeque<u8>,
    input: Input,
    checker: Checker,
}

impl Connection {
    /// With `spare` room the payload is copied, and without it borrowed.
    fn push(&mut self, word: u64, len: usize, spare: Option<usize>) {
        let kind = word as u8 & MAX_KIND;
        let payload: Vec<_> = (0..len as u64).map(|at| (word.wrapping_mul(2 * at + 1) >> 56) as u8).collect();
        let taken = match spare {
            Some(spare) => self.output.push_with(kind, word, len + spare, |room| {
                room.fill(0xff);
                room[..len].copy_from_slice(&payload);
                len
            }),
            None => {
                self.lent.push(payload.clone());
                // SAFETY: the bytes stay in `lent` until `let_go`.
                unsafe { self.output.push_borrowed(Frame { kind, word, payload: self.lent.last().unwrap() }) }
            }
        };
        if taken {
            self.checker.awaited.push_back((kind, word, payload));
        } else {
            assert!(self.output.is_holding(), "an empty output refused a frame");
        }
    }

    fn let_go(&mut self) {
        self.output.let_go();
        self.lent.iter_mut().for_each(|payload| payload.fill(0xee));
    }

    fn write(&mut self, mut room: usize) {
        let (written, held) = (self.output.written(), self.stream.len());
        let Ok(()) = self.output.drain(|slices| {
            assert!(slices.iter().any(|slice| !slice.is_empty()), "a write of nothing");
            let before = room;
            for slice in slices {
                let part = &slice[..slice.len().min(room)];
                self.stream.extend(part);
                room -= part.len();
            }
            Ok::<_, Infallible>(before - room)
        });
        assert_eq!(self.output.written() - written, (self.stream.len() - held) as u64);
        assert!(room == 0 || !self.output.is_holding(), "bytes were held back from a stream with room");
    }

    fn read(&mut self, most: usize, shared_len: usize) -> Result<usize, Fault> {
        let read = |slices: &mut [IoSliceMut<'_>]| {
            assert!(slices.iter().any(|slice| !slice.is_empty()), "a read into no room looks like a hang-up");
            let mut count = 0;
            for slice in slices {
                let len = slice.len().min(most - count).min(self.stream.len());
                self.stream.read_exact(&mut slice[..len]).unwrap();
                count += len;
            }
            Ok(Some(count).filter(|&count| count > 0))
        };
        // Other connections use the buffer between polls.
        self.input.poll(read, &mut vec![0xdd; shared_len], &mut self.checker)
    }
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Push(u64, usize, Option<usize>),
    LetGo,
    Write(usize),
    Read(usize),
    Trim,
}

fn actions() -> impl Strategy<Value = Action> {
    let longest = TcpLane::MAX_PAYLOAD;
    let len = || prop_oneof![12 => 1..40_usize, 6 => 40..3000_usize, 2 => 3000..40_000_usize, 1 => Just(longest)];
    prop_oneof![
        3 => (any::<u64>(), len(), 0..40_usize).prop_map(|(word, len, spare)| Action::Push(word, len, Some(spare))),
        1 => any::<u64>().prop_map(|word| Action::Push(word, 0, Some(0))),
        3 => (any::<u64>(), len()).prop_map(|(word, len)| Action::Push(word, len, None)),
        1 => Just(Action::LetGo),
        8 => len().prop_map(Action::Write),
        8 => len().prop_map(Action::Read),
        1 => Just(Action::Trim),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn frames_survive_any_cuts(
        script in vec(actions(), 0..120),
        shared_len in prop_oneof![Just(1000), Just(64 << 10)],
    ) {
        let mut connection = Connection::default();
        for action in script {
            match action {
                Action::Push(word, len, spare) => connection.push(word, len, spare),
                Action::LetGo => connection.let_go(),
                Action::Write(room) => connection.write(room),
                Action::Read(most) => _ = connection.read(most, shared_len).unwrap(),
                Action::Trim => {
                    connection.output.trim();
                    connection.input.trim();
                }
            }
        }
        connection.write(usize::MAX);
        while connection.read(usize::MAX, shared_len).unwrap() > 0 {}
        assert_eq!((connection.stream.len(), connection.checker.awaited.len()), (0, 0));
    }
}

#[rstest]
fn an_oversized_length_is_refused(
    #[values(TcpLane::MAX_PAYLOAD + 1, u32::MAX as usize)] len: usize,
    #[values(1, usize::MAX)] most: usize,
) {
    let mut connection = Connection::default();
    connection.stream.extend(Header::new(1, 0, len).as_bytes());
    let last = std::iter::repeat_with(|| connection.read(most, 1000)).find(|read| !matches!(read, Ok(1..)));
    assert_eq!((last, connection.checker.place), (Some(Err(Fault::Invalid)), None));
}

#[test]
fn an_empty_borrowed_payload_is_sent() {
    let mut connection = Connection::default();
    connection.push(1, 0, None);
    connection.write(usize::MAX);
    assert_eq!((connection.read(usize::MAX, 1000), connection.checker.awaited.len()), (Ok(1), 0));
}
