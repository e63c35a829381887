//! Each unit of a direct copy has one copier, and a buffer goes back to its owner only when nobody else uses it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{check, spawn};
use crate::shm::claims::{End, Slot, Verdict};

const UNITS: u64 = 3;
const WORDS: usize = 2 + 2 * UNITS as usize;

#[derive(Default)]
struct Transfer {
    slot: Slot,
    from: [AtomicU64; UNITS as usize],
    to: [AtomicU64; UNITS as usize],
}

impl Transfer {
    fn open(generation: u64) -> Arc<Self> {
        let transfer = Self::default();
        transfer.slot.open(generation, UNITS);
        Arc::new(transfer)
    }

    /// One turn. A unit counts how often it has been copied.
    fn copy(&self, generation: u64, from: End, most: u64, succeeds: bool) -> Option<Verdict> {
        let claimed = self.slot.claim(generation, UNITS, from, most)?;
        for unit in claimed.clone().map(|unit| unit as usize) {
            self.to[unit].write_plainly(self.to[unit].read_plainly() + self.from[unit].read_plainly() + 1);
        }
        Some(self.slot.settle(claimed, succeeds, UNITS))
    }

    /// As the receiver's program does once its request has completed. Returns the counts.
    fn take_buffer_back(&self) -> [u64; UNITS as usize] {
        let counts = self.to.each_ref().map(AtomicU64::read_plainly);
        self.to.iter().for_each(|unit| unit.write_plainly(0));
        counts
    }
}

#[test]
fn both_sides_copy_each_unit_once() {
    check(WORDS, 4, || {
        let transfer = Transfer::open(1);
        let theirs = Arc::clone(&transfer);
        let sender = spawn(move || {
            if (0..2).any(|_| theirs.copy(1, End::Back, 1, true) == Some(Verdict::Copied)) {
                theirs.from.iter().for_each(|unit| unit.write_plainly(9));
            }
        });
        (0..2).for_each(|_| _ = transfer.copy(1, End::Front, 2, true));
        let early = (transfer.slot.verdict(UNITS) == Verdict::Copied).then(|| transfer.take_buffer_back());
        sender.join().unwrap();
        assert_eq!(transfer.slot.verdict(UNITS), Verdict::Copied);
        assert_eq!(early.unwrap_or_else(|| transfer.take_buffer_back()), [1; _]);
    });
}

#[test]
fn a_spoiled_transfer_ends_only_when_the_sender_has_stopped() {
    check(WORDS, 4, || {
        let transfer = Transfer::open(1);
        let theirs = Arc::clone(&transfer);
        let sender = spawn(move || (0..2).for_each(|_| _ = theirs.copy(1, End::Back, 1, true)));
        transfer.copy(1, End::Front, 1, false);
        transfer.slot.spoil_the_rest(1, UNITS);
        if transfer.slot.verdict(UNITS) == Verdict::Spoiled {
            transfer.take_buffer_back();
        }
        sender.join().unwrap();
        assert_eq!(transfer.slot.verdict(UNITS), Verdict::Spoiled);
    });
}

/// The receiver finishes alone and opens the slot again, while a sender for either transfer takes its turn.
fn the_slot_is_reused(senders_generation: u64) {
    check(WORDS, 4, move || {
        let transfer = Transfer::open(1);
        let theirs = Arc::clone(&transfer);
        let sender = spawn(move || theirs.copy(senders_generation, End::Back, 1, true).is_some());
        transfer.copy(1, End::Front, UNITS, true);
        let reopened = transfer.slot.verdict(UNITS) == Verdict::Copied;
        if reopened {
            assert_eq!(transfer.take_buffer_back(), [1; _]);
            transfer.slot.open(2, UNITS);
        }
        let helped = sender.join().unwrap() && senders_generation == 2;
        if reopened {
            assert_eq!(transfer.to[2].read_plainly(), helped.into(), "a late sender has written to the next buffer");
            assert_eq!(transfer.copy(2, End::Front, UNITS, true), Some(Verdict::Copied));
            assert_eq!(transfer.take_buffer_back(), [1; _]);
        }
    });
}

#[test]
fn a_late_sender_stays_out_of_the_next_transfer() {
    the_slot_is_reused(1);
}

#[test]
fn a_prompt_sender_finds_the_next_transfer_ready() {
    the_slot_is_reused(2);
}
