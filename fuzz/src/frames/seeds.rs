//! Correct conversations, one for each protocol, in which every operation succeeds.

use rucx_ucp::fuzzing::*;

use super::program::{call, option};
use super::{step, value};
use crate::input::size;

type Bytes = Vec<u8>;

/// The flags of an offer.
const RENDEZVOUS: u8 = 0;
const EAGER: u8 = 1;
const SYNCHRONOUS: u8 = 2;
/// Above every transport's limit for eager messages.
const LARGE: usize = 300 << 10;

fn sized(form: u8, len: usize) -> Bytes {
    [&[form][..], &size(len)].concat()
}

fn number(number: usize) -> Bytes {
    sized(value::SIZE, number)
}

fn fill(len: usize) -> Bytes {
    sized(value::FILL, len)
}

fn literal(word: u64) -> Bytes {
    [&[value::LITERAL][..], &word.to_le_bytes()].concat()
}

fn heard(kind: u8, place: u8) -> Bytes {
    vec![value::HEARD, kind, place, 0]
}

/// The last bytes of a region, so that a small change goes past its end.
fn last(len: usize, region: u8) -> Bytes {
    [&[value::ADDRESS, region][..], &size(len), &[0]].concat()
}

fn region() -> Bytes {
    vec![value::REGION_KEY, 0]
}

fn offer(len: usize, flags: u8) -> Bytes {
    [number(len), number(77), number(0), number(0), vec![value::BYTE, flags]].concat()
}

/// A frame, and the worker's reaction.
fn frame(kind: u8, word: Bytes, payload: &[Bytes]) -> Bytes {
    [vec![step::FRAME, kind], word, payload.concat(), vec![value::END, 0, step::EXCHANGE]].concat()
}

/// A frame whose end the worker has to wait for.
fn cut_frame(kind: u8, word: Bytes, len: usize) -> Bytes {
    [vec![step::FRAME, kind], word, fill(len), vec![value::END, 9, step::PROGRESS, step::BYTES, 0, step::EXCHANGE]]
        .concat()
}

fn control(kind: u8, word: Bytes, first: Bytes) -> Bytes {
    frame(kind, word, &[first, number(0)])
}

fn answer() -> Bytes {
    control(ANSWER, number(0), number(5))
}

fn act(call: u8, len: usize, options: u8) -> Bytes {
    [&[step::PROGRAM, call, 0][..], &size(len), &[options, step::EXCHANGE]].concat()
}

/// A caller whose hello has its identity changed.
fn caller() -> Bytes {
    [&[step::CALL, 76][..], &[0; 28], &[1; 48], &[0]].concat()
}

pub fn seeds() -> Vec<Bytes> {
    let zero = || number(0);
    let eager_data = |len| cut_frame(DATA, zero(), len);
    let asked_data = |len| cut_frame(DATA, heard(STREAM_IT, 1), len);
    let stream_it = |kind| [control(STREAM_IT, heard(kind, 2), number(5)), vec![step::EXCHANGE; 16]].concat();
    let conversations = [
        vec![act(call::RECEIVE, 100, 0), frame(TAG, zero(), &[fill(100)])],
        vec![frame(TAG, zero(), &[fill(1500)]), act(call::PROBE, 1500, option::IN_PIECES)],
        vec![
            act(call::RECEIVE, 900, option::CALLBACK),
            frame(TAG_OFFER, zero(), &[offer(900, EAGER | SYNCHRONOUS)]),
            eager_data(900),
        ],
        vec![
            frame(TAG_OFFER, zero(), &[offer(900, EAGER)]),
            eager_data(400),
            act(call::RECEIVE, 900, 0),
            eager_data(500),
        ],
        vec![frame(TAG_OFFER, zero(), &[offer(900, EAGER)]), control(ABORT, zero(), literal(u64::MAX))],
        vec![
            frame(TAG_OFFER, zero(), &[offer(900, RENDEZVOUS)]),
            act(call::RECEIVE, 900, option::IN_PIECES),
            asked_data(900),
        ],
        vec![act(call::SEND, LARGE, option::CALLBACK), stream_it(TAG_OFFER)],
        vec![act(call::SEND, 100, option::VARIANT), control(DONE, heard(TAG_OFFER, 2), zero())],
        vec![
            control(THROTTLE, number(1), zero()),
            act(call::SEND, 100, 0),
            control(SHARE_IT, heard(TAG_OFFER, 2), number(5)),
            control(DONE, heard(TAG_OFFER, 2), zero()),
        ],
        vec![
            frame(ACTIVE, literal(0x8008_0000), &[fill(20)]),
            frame(ACTIVE, zero(), &[fill(200)]),
            act(call::FETCH, 200, 0),
        ],
        vec![
            frame(ACTIVE_HEADER, zero(), &[fill(8)]),
            frame(ACTIVE_OFFER, literal(0x8008_0000), &[offer(900, EAGER)]),
            eager_data(900),
            act(call::FETCH, 900, 0),
        ],
        vec![frame(ACTIVE_OFFER, zero(), &[offer(900, RENDEZVOUS)]), act(call::FETCH, 900, 0), asked_data(900)],
        vec![act(call::ACTIVE, LARGE, option::IN_PIECES), stream_it(ACTIVE_OFFER)],
        vec![
            frame(PUT, last(100, 0), &[fill(100), region()]),
            frame(PUT_OFFER, last(900, 0), &[offer(900, EAGER), region()]),
            eager_data(900),
            frame(PUT_OFFER, last(900, 0), &[offer(900, RENDEZVOUS), region()]),
            asked_data(900),
            control(CONFIRM, zero(), zero()),
        ],
        vec![
            frame(GET, last(900, 0), &[region(), number(900), number(5), vec![value::BYTE, 0]]),
            frame(GET, last(900, 0), &[region(), number(900), number(5), vec![value::BYTE, 1]]),
            control(STREAM_IT, heard(GET_OFFER, 1), number(5)),
            frame(GET_WORD, last(8, 0), &[region(), number(8)]),
            frame(ATOMIC, last(4, 0), &[region(), number(1)]),
            frame(ATOMIC | 0x1d, last(8, 0), &[region(), number(1), number(2)]),
        ],
        vec![frame(PUT, last(8, 1), &[fill(8), vec![value::REGION_KEY, 1]]), control(CONFIRM, zero(), zero())],
        vec![act(call::GET, 8, 0), act(call::ATOMIC, 0, option::CALLBACK), answer(), answer()],
        vec![act(call::GET, 900, 0), cut_frame(DATA, heard(GET, 3), 900)],
        vec![act(call::GET, 900, 0), control(GET_OFFER, heard(GET, 3), number(5)), asked_data(900)],
        vec![act(call::PUT, 100, 0), act(call::CLOSE, 0, 0), answer()],
        vec![
            act(call::STREAM_RECEIVE, 900, 0),
            cut_frame(STREAM, zero(), 900),
            frame(STREAM, zero(), &[fill(1500)]),
            act(call::STREAM_RECEIVE, 100, 0),
            act(call::STREAM_TAKE, 0, 0),
        ],
        vec![
            control(PAUSE, zero(), number(1)),
            act(call::STREAM_SEND, 900, 0),
            act(call::FLUSH, 0, option::VARIANT),
            control(PAUSE, zero(), zero()),
        ],
        vec![control(CLOSED, number(1), zero()), act(call::SEND, 100, 0)],
        vec![
            frame(TAG_OFFER, zero(), &[offer(900, RENDEZVOUS)]),
            frame(TAG, zero(), &[fill(8)]),
            frame(TAG, zero(), &[fill(8)]),
            control(WITHDRAW, number(77), zero()),
            act(call::RECEIVE, 8, 0),
            control(PING, zero(), zero()),
            control(TOO_LATE, number(77), zero()),
            control(LEAVING, zero(), zero()),
        ],
        vec![act(call::SEND, LARGE, 0), act(call::CANCEL, 0, option::VARIANT), stream_it(TAG_OFFER)],
        vec![caller(), act(call::RECEIVE, 100, 0), frame(TAG, zero(), &[fill(100)])],
    ];
    (0..4).flat_map(|setup| conversations.iter().map(move |steps| [vec![setup], steps.concat()].concat())).collect()
}
