//! Keeps a sender's eyes off the mailbox until the reply is probably there.
//!
//! A look that comes sooner pulls the line back from the peer before that has written its reply, which then costs two
//! more transfers. How long to wait depends on the distance between the cores and on the peer's program, so it is
//! learnt: a little less after each look that finds the reply, and more after one that has just missed it.

/// In cycles.
const MAX_WAIT: u32 = 1500;
const AFTER_MISS: u32 = 5;
/// A reply that takes more polls than this is not worth waiting for.
const NEAR_MISS: u32 = 64;

/// See the [module](self).
#[derive(Default)]
pub struct Patience {
    /// Zero unless our last frame was mail that has not been answered. Else one more than the polls since.
    polls: u32,
    wait: u32,
}

impl Patience {
    #[inline(always)]
    pub fn sent(&mut self, by_mail: bool) {
        self.polls = by_mail.into();
    }

    #[inline(always)]
    pub fn before_poll(&mut self) {
        if self.polls == 0 {
            return;
        } else if self.polls == 1 {
            rucx_ucs::arch::idle(self.wait);
        } else if self.polls > NEAR_MISS {
            (self.polls, self.wait) = (0, self.wait / 2);
            return;
        }
        self.polls += 1;
    }

    #[inline(always)]
    pub fn answered(&mut self) {
        self.wait = match std::mem::take(&mut self.polls) {
            0 => return,
            1 | 2 => self.wait.saturating_sub(1),
            _ => MAX_WAIT.min(self.wait + AFTER_MISS),
        };
    }
}
