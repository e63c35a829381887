//! Both queues against plain lists.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use super::{Pattern, Posted, Receive, Unexpected};

thread_local! {
    /// How often the queue has looked at a receive.
    static VISITS: Cell<usize> = const { Cell::new(0) };
}

#[derive(Debug, Clone, Copy)]
struct Numbered(usize, Pattern);

impl PartialEq for Numbered {
    fn eq(&self, other: &Self) -> bool {
        VISITS.set(VISITS.get() + 1);
        self.0 == other.0
    }
}

impl Receive for Numbered {
    fn pattern(self) -> Pattern {
        VISITS.set(VISITS.get() + 1);
        self.1
    }
}

/// As the engine does it.
fn take(posted: &mut Posted<Numbered>, tag: u64) -> Option<Numbered> {
    posted.take_next(tag).or_else(|| posted.take(tag))
}

fn accepts(pattern: Pattern, tag: u64) -> bool {
    pattern.tag & pattern.mask == tag & pattern.mask
}

#[derive(Debug, Clone, Copy)]
enum Action {
    Push,
    Take,
    /// Aims at an entry that is there, since in a sparse queue chance would seldom hit one.
    TakeEntry(usize),
    /// Cancels a receive, or peeks at a message.
    Other(usize),
}

/// Runs in which the queue mostly grows or mostly shrinks, over few or many tags and masks.
fn scripts() -> impl Strategy<Value = Vec<(Action, Pattern)>> {
    let tag_bits = prop_oneof![Just(1), Just(0x8000_0000_0000_0013), Just(0xff), Just(u64::MAX)];
    let masks =
        prop_oneof![Just(vec![u64::MAX]), Just(vec![u64::MAX, u64::MAX, !0xf, 1 << 63, 0]), vec(any::<u64>(), 2..40)];
    let runs = vec((0..100_u8, vec(any::<(u8, u64, usize)>(), 0..400)), 1..6);
    (tag_bits, masks, runs).prop_map(|(tag_bits, masks, runs)| {
        let step = |pushes, (dice, tag, pick): (u8, u64, usize)| {
            let action = match pick % 4 {
                _ if dice % 100 < pushes => Action::Push,
                0 => Action::Take,
                1 => Action::Other(pick >> 16),
                _ => Action::TakeEntry(pick >> 16),
            };
            (action, Pattern { tag: tag & tag_bits, mask: masks[(pick >> 2) % masks.len()] })
        };
        runs.into_iter().flat_map(|(pushes, dice)| dice.into_iter().map(move |dice| step(pushes, dice))).collect()
    })
}

fn picked<T: Copy>(list: &[T], pick: usize) -> Option<T> {
    list.get(pick % list.len().max(1)).copied()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn posted_receives_behave_as_a_list(script in scripts()) {
        let (mut posted, mut model, mut ever) = (Posted::default(), Vec::new(), Vec::new());
        for (number, (action, pattern)) in script.into_iter().enumerate() {
            let mut take_both = |tag, model: &mut Vec<Numbered>| {
                let wanted = model.iter().position(|receive| accepts(receive.1, tag));
                assert_eq!(take(&mut posted, tag), wanted.map(|at| model.remove(at)));
            };
            match action {
                Action::Take => take_both(pattern.tag, &mut model),
                Action::TakeEntry(pick) => take_both(picked(&model, pick).map_or(0, |it| it.1.tag), &mut model),
                Action::Push => {
                    let receive = Numbered(number, pattern);
                    posted.push(receive);
                    model.push(receive);
                    ever.push(receive);
                }
                Action::Other(pick) => {
                    let Some(receive) = picked(&ever, pick) else { continue };
                    let was_there = model.iter().position(|&other| other == receive).map(|at| model.remove(at));
                    assert_eq!(posted.cancel(receive), was_there.is_some());
                }
            }
            assert_eq!(posted.is_empty(), model.is_empty());
        }
        let mut left: Vec<_> = posted.iter().collect();
        left.sort_by_key(|receive| receive.0);
        assert_eq!(left, model);
    }

    #[test]
    fn unexpected_messages_behave_as_a_list(script in scripts()) {
        let (mut unexpected, mut model) = (Unexpected::default(), Vec::<(u64, usize)>::new());
        for (number, (action, mut pattern)) in script.into_iter().enumerate() {
            if let Action::TakeEntry(pick) | Action::Other(pick) = action {
                pattern.tag = picked(&model, pick).map_or(0, |(tag, _)| tag);
            }
            let wanted = model.iter().position(|&(tag, _)| accepts(pattern, tag));
            match action {
                Action::Push => {
                    unexpected.push(pattern.tag, number);
                    model.push((pattern.tag, number));
                }
                Action::Other(_) => assert_eq!(unexpected.peek(pattern), wanted.map(|at| &model[at])),
                _ => assert_eq!(unexpected.take(pattern), wanted.map(|at| model.remove(at))),
            }
            assert_eq!(unexpected.is_empty(), model.is_empty());
        }
        let left: Vec<_> = std::iter::from_fn(|| unexpected.take(Pattern { tag: 0, mask: 0 })).collect();
        assert_eq!(left, model);
    }
}

/// The queue stays `depth` deep: each match, of the receive that `order` picks, is followed by a new receive.
#[rstest]
#[case::oldest(|_, _| 0)]
#[case::newest(|_, depth| depth - 1)]
#[case::scattered(|round, depth| round * 7919 % depth)]
fn a_match_visits_few_receives_at_any_depth(
    #[case] order: fn(usize, usize) -> usize,
    #[values(100, 4000)] depth: usize,
) {
    let masks = [u64::MAX, !0xff, !0xf];
    let receive = |number: usize| Numbered(number, Pattern { tag: (number as u64) << 8, mask: masks[number % 3] });
    let (mut posted, mut waiting) = (Posted::default(), Vec::from_iter((0..depth).map(receive)));
    waiting.iter().for_each(|&receive| posted.push(receive));
    VISITS.set(0);
    for round in 0..depth {
        let wanted = waiting.remove(order(round, depth));
        assert_eq!(take(&mut posted, wanted.1.tag).map(|found| found.0), Some(wanted.0));
        waiting.push(receive(depth + round));
        posted.push(receive(depth + round));
    }
    assert!(VISITS.get() / depth <= 24, "{} visits for each match", VISITS.get() / depth);
}
