//! No bell is lost, and nobody sleeps through what it waits for. The eventfds are real.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rustix::event::{EventfdFlags, eventfd};

use super::side::{WORDS, pair};
use super::{check, spawn};
use crate::shm::Doorbell;

fn doorbell(may_sleep: bool) -> Arc<Doorbell> {
    let eventfd = may_sleep.then(|| eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).unwrap());
    Arc::new(Doorbell::anonymous(eventfd).unwrap())
}

fn has_been_woken(doorbell: &Doorbell) -> bool {
    rustix::io::read(doorbell.eventfd().unwrap(), &mut [0; 8]).is_ok()
}

/// Two peers each write something and ring. The owner takes their bells, and may try to sleep in between.
fn two_peers_ring(may_sleep: bool) {
    check(3, 3, move || {
        let (doorbell, sent) = (doorbell(may_sleep), Arc::new(<[AtomicU64; 2]>::default()));
        let peers = [0, 1].map(|peer| {
            let (doorbell, sent) = (Arc::clone(&doorbell), Arc::clone(&sent));
            spawn(move || {
                sent[peer].write_plainly(1);
                doorbell.ring(1 << peer);
            })
        });
        let answer = || {
            let bells = if doorbell.is_ringing() { doorbell.take() } else { 0 };
            (0..2).filter(|peer| bells >> peer & 1 != 0).map(|peer| sent[peer].read_plainly()).sum::<u64>()
        };
        let (mut heard, mut asleep) = (0, false);
        for _ in 0..2 {
            heard += answer();
            asleep = may_sleep && doorbell.arm();
        }
        peers.into_iter().for_each(|peer| peer.join().unwrap());
        assert!(!asleep || heard == 2 || has_been_woken(&doorbell), "the owner sleeps through a bell");
        assert_eq!(heard + answer(), 2, "a bell is lost");
    });
}

#[test]
fn a_bell_brings_what_was_sent_before_it() {
    two_peers_ring(false);
}

#[test]
fn a_bell_wakes_an_armed_owner() {
    two_peers_ring(true);
}

/// As the async thread does, with `Node::poll_all`.
#[test]
fn taking_the_bells_leaves_a_sleeper_armed() {
    check(1, 3, || {
        let doorbell = doorbell(true);
        assert!(doorbell.arm());
        let theirs = Arc::clone(&doorbell);
        let peer = spawn(move || theirs.ring(1));
        let taken = doorbell.take();
        peer.join().unwrap();
        assert!(taken == 1 || has_been_woken(&doorbell), "the owner sleeps through a bell");
    });
}

/// The receiver takes the steps of `ShmPoller::add`, `Node::poll` and `Node::arm`.
#[test]
fn a_receiver_does_not_sleep_through_a_frame() {
    check(WORDS, 3, || {
        let ours = doorbell(true);
        let [mut sender, mut receiver] = pair([doorbell(false), Arc::clone(&ours)]);
        let sender = spawn(move || assert!(sender.send(8) && sender.send(24)));
        receiver.lane.ask_for_bell(1);
        ours.ring(1);
        let mut asleep = false;
        for _ in 0..2 {
            if ours.is_ringing() && ours.take() & 1 != 0 {
                receiver.poll();
                if receiver.lane.has_input() {
                    ours.ring(1);
                }
            }
            asleep = ours.arm();
        }
        sender.join().unwrap();
        assert!(!asleep || receiver.received == 2 || has_been_woken(&ours), "the receiver sleeps through a frame");
    });
}

/// The sender takes the steps of `Engine::arm`.
#[test]
fn a_sender_does_not_sleep_through_room() {
    check(WORDS, 3, || {
        let ours = doorbell(true);
        let [mut sender, mut receiver] = pair([Arc::clone(&ours), doorbell(false)]);
        assert!(sender.send(1900) && sender.send(1900) && !sender.send(600));
        let receiver = spawn(move || receiver.poll());
        sender.lane.want_room();
        let asleep = ours.arm() && !sender.send(600);
        receiver.join().unwrap();
        assert!(!asleep || has_been_woken(&ours), "the sender sleeps although its ring has room");
    });
}
