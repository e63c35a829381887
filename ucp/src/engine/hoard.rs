//! Accounts for the payload that a worker holds because no receive, or no handler, has taken it yet.
//!
//! Past the budget, or when memory is short, each peer that adds a tagged message is throttled: its messages then wait at the sender and cost
//! only an envelope here. So later messages can still match, and a correct program cannot deadlock.

use rucx_uct::LinkId;

use super::wire::{Control, kind};
use super::{Core, Engine, Peer};

/// What a held message costs beyond its payload.
const ENVELOPE: usize = 64;

const MIN_FOR_HANDLERS: usize = 1 << 20;

pub struct Hoard {
    bytes: usize,
    /// The part that waits only for the owner to run handlers.
    pub for_handlers: usize,
    budget: usize,
    throttled: Vec<LinkId>,
}

impl Hoard {
    pub fn new(budget: usize) -> Self {
        Self { bytes: 0, for_handlers: 0, budget, throttled: Vec::new() }
    }

    /// The amount to hold, and later release, for a message of `len` bytes.
    pub fn cost(len: usize) -> usize {
        // The length is a peer's word, and must not make the sum overflow.
        len.min(1 << 40) + ENVELOPE
    }

    pub fn hold(&mut self, cost: usize) {
        self.bytes = self.bytes.saturating_add(cost);
    }

    pub fn release(&mut self, cost: usize) {
        self.bytes = self.bytes.saturating_sub(cost);
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// Whether the async thread should leave input in the lanes, where it holds its senders back.
    pub fn handlers_are_behind(&self) -> bool {
        self.for_handlers > self.budget.max(MIN_FOR_HANDLERS)
    }
}

impl Core {
    /// Holds a tagged message of `len` bytes from `peer`.
    pub(super) fn hoard_from(&mut self, link: LinkId, peer: &mut Peer, len: usize) {
        self.hoard.hold(Hoard::cost(len));
        // Tiny messages cannot use up the cushion between two looks.
        let is_worth_a_look = len > ENVELOPE || self.unexpected.len().is_multiple_of(1024);
        let is_full = self.hoard.bytes > self.hoard.budget || (is_worth_a_look && self.admit().is_err());
        if is_full && !std::mem::replace(&mut peer.throttled, true) {
            self.hoard.throttled.push(link);
            self.steer(link, peer, Control::new(kind::THROTTLE, 1, 0));
        }
    }
}

impl Engine {
    /// Lets the throttled peers go on, once half of the budget is free.
    pub(super) fn relax(&mut self) {
        let hoard = &self.core.hoard;
        if hoard.throttled.is_empty() || hoard.bytes > hoard.budget / 2 || self.core.admit().is_err() {
            return;
        }
        for id in std::mem::take(&mut self.core.hoard.throttled) {
            let Some(link) = self.node.link(id) else { continue };
            link.state.throttled = false;
            link.state.controls.push_back(Control::new(kind::THROTTLE, 0, 0));
            self.start(id);
        }
    }
}
