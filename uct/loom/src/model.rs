//! Runs a model, and keeps the loom atomics that stand in for its words.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::rc::Rc;

pub use loom::thread::spawn;

pub(crate) type StandIn = UnsafeCell<loom::sync::atomic::AtomicU64>;

/// All are made before any thread starts, since loom counts the making of one as a write.
pub(crate) struct StandIns {
    pub all: Vec<StandIn>,
    pub used: Cell<usize>,
}

thread_local! {
    /// Loom runs all of a model's threads on the one that called it.
    pub(crate) static CURRENT: RefCell<Option<Rc<StandIns>>> = const { RefCell::new(None) };
}

/// Runs `model` under each schedule with up to `preemptions`, and with each value that a load may see.
/// It may use so many `words`, which must start as zero.
pub fn check(words: usize, preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    // `LOOM_MAX_PREEMPTIONS` asks for a deeper search.
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(move || {
        let all = std::iter::repeat_with(StandIn::default).take(words).collect();
        CURRENT.set(Some(Rc::new(StandIns { all, used: Cell::new(0) })));
        model();
        CURRENT.set(None);
    });
}
