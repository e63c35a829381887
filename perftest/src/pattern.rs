//! Who sends when, in one round of at least one iteration.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::recorder::Recorder;
use crate::traffic::Traffic;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    /// An iteration is a message and its answer.
    PingPong,
    /// An iteration is a message from the initiator.
    Stream,
}

impl Pattern {
    pub fn messages_per_iteration(self) -> u64 {
        match self {
            Self::PingPong => 2,
            Self::Stream => 1,
        }
    }
}

/// Each side's part in a round.
pub trait Rounds: Traffic {
    fn initiate(&mut self, pattern: Pattern, iterations: u64, recorder: &mut Recorder) -> Result<()> {
        match pattern {
            Pattern::PingPong => {
                self.send()?;
                for remaining in (0..iterations).rev() {
                    self.expect();
                    self.receive()?;
                    if remaining > 0 {
                        self.send()?;
                    }
                    // After the next send, so that the clock is read while there is nothing to do but wait.
                    recorder.count_iteration()?;
                }
            }
            Pattern::Stream => {
                for _ in 0..iterations {
                    self.send()?;
                    recorder.count_iteration()?;
                }
            }
        }
        self.finish_sends()
    }

    fn respond(&mut self, pattern: Pattern, iterations: u64) -> Result<()> {
        match pattern {
            Pattern::PingPong => {
                for _ in 0..iterations {
                    self.expect();
                    self.receive()?;
                    self.send()?;
                }
            }
            Pattern::Stream if self.has_passive_target() => {}
            Pattern::Stream => {
                let ahead = iterations.min(self.receive_window() as u64);
                (0..ahead).for_each(|_| self.expect());
                for _ in ahead..iterations {
                    self.receive()?;
                    self.expect();
                }
                (0..ahead).try_for_each(|_| self.receive())?;
            }
        }
        self.finish_sends()
    }

    /// Both parts, on an endpoint that leads to its own worker.
    fn loop_back(&mut self, pattern: Pattern, iterations: u64, recorder: &mut Recorder) -> Result<()> {
        for _ in 0..iterations {
            for _ in 0..pattern.messages_per_iteration() {
                self.expect();
                self.send()?;
                self.receive()?;
            }
            recorder.count_iteration()?;
        }
        self.finish_sends()
    }
}

impl<T: Traffic> Rounds for T {}
