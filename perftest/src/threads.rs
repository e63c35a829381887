//! Runs one side's part of a test on each of its threads.

use std::sync::Arc;
use std::thread;

use anyhow::{Context as _, Result, anyhow};

/// Lets the threads start together. One that fails drops its gate, and so holds nobody up.
#[derive(Clone, Default)]
pub struct Gate(Arc<()>);

impl Gate {
    pub fn pass(self) {
        let others = Arc::downgrade(&self.0);
        drop(self);
        while others.strong_count() > 0 {
            thread::yield_now();
        }
    }
}

/// Runs `first` on this thread, and `other` on each of `count - 1` more. The results are in that order.
pub fn run<T: Send>(
    count: usize,
    first: impl FnOnce(Gate) -> Result<T>,
    other: impl Fn(Gate) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let (gate, other) = (Gate::default(), &other);
        let start = |gate| thread::Builder::new().spawn_scoped(scope, move || other(gate));
        let others: Result<Vec<_>, _> = (1..count).map(|_| start(gate.clone())).collect();
        let others = others.context("cannot start a thread; lower -T")?;
        let joined = others.into_iter().map(|other| other.join().map_err(|_| anyhow!("a thread has panicked"))?);
        [first(gate)].into_iter().chain(joined).collect()
    })
}
