//! How a sender and a receiver divide one copy between them, without waiting for each other.
//!
//! - A transfer is a row of units. The receiver claims from the front and the sender from the back, by
//!   compare-and-swap on one word. Whoever claims a range settles it, as copied or as spoiled, in the same call.
//! - The transfer is over when every unit is settled. Until then the sender may write the receiver's buffer.
//! - The generation in the word keeps a late sender out of the slot's next transfer.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

const UNIT_BITS: u32 = 20;
/// The most units in a transfer.
pub const MAX_UNITS: u64 = (1 << UNIT_BITS) - 1;
/// Generations wrap after this one.
pub const MAX_GENERATION: u64 = u64::MAX >> (2 * UNIT_BITS);
/// Added to `settled` with each spoiled range.
const SPOILED: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub enum End {
    Front,
    Back,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Open,
    /// Some range has failed, so copying more is useless.
    Failing,
    Copied,
    Spoiled,
}

#[derive(Default)]
#[repr(C)]
pub struct Slot {
    /// The generation, and the start and the end of what nobody has claimed.
    unclaimed: AtomicU64,
    settled: AtomicU64,
}

fn word(generation: u64, units: Range<u64>) -> u64 {
    generation << (2 * UNIT_BITS) | units.start << UNIT_BITS | units.end
}

fn verdict(settled: u64, total: u64) -> Verdict {
    match (settled % SPOILED >= total, settled >= SPOILED) {
        (false, false) => Verdict::Open,
        (false, true) => Verdict::Failing,
        (true, false) => Verdict::Copied,
        (true, true) => Verdict::Spoiled,
    }
}

impl Slot {
    /// Starts a transfer. The last one must be over.
    pub fn open(&self, generation: u64, total: u64) {
        self.settled.store(0, Relaxed);
        self.unclaimed.store(word(generation, 0..total), Release);
    }

    /// Claims up to `most` units. The range is within `total`, whatever the peer has written.
    pub fn claim(&self, generation: u64, total: u64, from: End, most: u64) -> Option<Range<u64>> {
        let mut claimed = 0..0;
        let split = |now: u64| {
            let (start, end) = (now >> UNIT_BITS & MAX_UNITS, now & MAX_UNITS);
            if now >> (2 * UNIT_BITS) != generation || start >= end || end > total {
                return None;
            }
            let count = most.min(end - start);
            let rest;
            (claimed, rest) = match from {
                End::Front => (start..start + count, start + count..end),
                End::Back => (end - count..end, start..end - count),
            };
            Some(word(generation, rest))
        };
        self.unclaimed.fetch_update(AcqRel, Acquire, split).ok().map(|_| claimed)
    }

    /// Ends a claim. Only this tells a sender the verdict, since the slot may be reused right after.
    pub fn settle(&self, claimed: Range<u64>, copied: bool, total: u64) -> Verdict {
        let amount = claimed.end - claimed.start + if copied { 0 } else { SPOILED };
        verdict(self.settled.fetch_add(amount, AcqRel).wrapping_add(amount), total)
    }

    /// Stops new claims.
    pub fn spoil_the_rest(&self, generation: u64, total: u64) {
        if let Some(rest) = self.claim(generation, total, End::Front, total) {
            self.settle(rest, false, total);
        }
    }

    /// For the receiver.
    pub fn verdict(&self, total: u64) -> Verdict {
        verdict(self.settled.load(Acquire), total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_threads_claim_each_unit_once() {
        let (slot, total) = (Slot::default(), 100_000);
        slot.open(7, total);
        let claim_all = |from| {
            let ranges: Vec<_> = std::iter::from_fn(|| slot.claim(7, total, from, 3)).collect();
            ranges.iter().for_each(|range| _ = slot.settle(range.clone(), true, total));
            ranges
        };
        let (front, back) = std::thread::scope(|scope| {
            let back = scope.spawn(|| claim_all(End::Back));
            (claim_all(End::Front), back.join().unwrap())
        });
        assert!(front.into_iter().chain(back.into_iter().rev()).flatten().eq(0..total));
        assert_eq!(slot.verdict(total), Verdict::Copied);
    }

    #[test]
    fn a_spoiled_transfer_is_not_over_while_a_claim_is_open() {
        let slot = Slot::default();
        slot.open(1, 10);
        let open = slot.claim(1, 10, End::Back, 4).unwrap();
        slot.spoil_the_rest(1, 10);
        assert_eq!((slot.claim(1, 10, End::Back, 4), slot.verdict(10)), (None, Verdict::Failing));
        assert_eq!(slot.settle(open, true, 10), Verdict::Spoiled);
    }

    #[test]
    fn a_late_or_misled_sender_gets_nothing() {
        let slot = Slot::default();
        slot.open(2, 10);
        assert_eq!(slot.claim(1, 10, End::Back, 4), None);
        assert_eq!(slot.claim(2, 9, End::Back, 4), None);
    }
}
