//! Every frame arrives once, whole and in order, through the ring and the mailbox, and no access to a payload races.

use std::sync::Arc;

use self::Step::{Poll, PollAll, Send};
use super::side::{Side, WORDS, pair};
use super::{check, spawn};
use crate::Flow;
use crate::shm::Doorbell;

const MAIL: usize = 8;
const RECORD: usize = 24;

#[derive(Clone, Copy)]
enum Step {
    Send(usize),
    Poll,
    PollAll,
}

fn follow(mut side: Side, script: &[Step]) -> Side {
    for step in script {
        match *step {
            Send(len) => _ = side.send(len),
            Poll => side.poll(),
            PollAll => side.poll_with(Flow::More),
        }
    }
    side
}

/// The two sides follow their `before` one after the other, and then their `scripts` at once.
fn converse(before: [&'static [Step]; 2], scripts: [&'static [Step]; 2]) {
    check(WORDS, 3, move || {
        let [first, second] = pair([(); 2].map(|()| Arc::new(Doorbell::anonymous(None).unwrap())));
        let (first, second) = (follow(first, before[0]), follow(second, before[1]));
        let first = spawn(move || follow(first, scripts[0]));
        let (mut second, mut first) = (follow(second, scripts[1]), first.join().unwrap());
        first.receive_the_rest(second.sent);
        second.receive_the_rest(first.sent);
    });
}

#[test]
fn records_arrive_whole() {
    converse([&[], &[]], [&[Send(RECORD), Send(RECORD)], &[Poll, Poll, Poll]]);
}

/// The new lap's headers lie within the old one's payloads.
#[test]
fn a_lap_reuses_only_what_the_reader_has_left() {
    converse([&[Send(1900), Send(1900)], &[]], [&[Send(600), Send(RECORD)], &[Poll, Poll, Poll, Poll]]);
}

#[test]
fn the_writer_follows_the_reader_around() {
    let before: [&[Step]; 2] = [&[Send(1000), Send(1000), Send(1900)], &[Poll]];
    converse(before, [&[Send(600), Send(600), Send(600)], &[Poll, Poll, Poll]]);
}

#[test]
fn mail_keeps_its_place_among_records() {
    converse([&[], &[]], [&[Send(RECORD), Send(MAIL), Send(RECORD)], &[Poll, Poll, Poll]]);
}

/// Both come between the reader's look at the ring and its look at the mailbox.
#[test]
fn mail_does_not_pass_a_record_within_a_poll() {
    converse([&[Send(RECORD)], &[]], [&[Send(RECORD), Send(MAIL)], &[PollAll]]);
}

#[test]
fn the_mailbox_is_reused_only_after_a_reply_by_mail() {
    converse([&[], &[]], [&[Send(MAIL), Poll, Send(MAIL)], &[Poll, Send(MAIL), Poll]]);
}

#[test]
fn the_mailbox_is_reused_only_after_a_reply_by_the_ring() {
    converse([&[Send(MAIL)], &[]], [&[Poll, Poll, Send(MAIL)], &[Poll, Send(RECORD), Poll]]);
}
