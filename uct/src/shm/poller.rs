//! Decides which shared-memory lanes a progress call looks at, so that its cost does not grow with the peers.
//!
//! - A few *busy* lanes are polled on every call.
//! - The peers of the others ring our doorbell. They do so without a fence, and may miss that they have just been
//!   asked to, so the quiet lanes are also swept in rotation.

use std::sync::Arc;

use rucx_ucs::pool::Slab;

use super::{Budget, Doorbell, ShmLane};
use crate::lane::Kind;
use crate::{Link, LinkId};

const MAX_BUSY: usize = 8;
/// So few lanes cost less to poll than the doorbell costs their peers.
const ALWAYS_BUSY: usize = 2;
const IDLE_LOOKS: u32 = 4;
const BELLS: usize = Doorbell::BELLS;

#[derive(Clone, Copy)]
struct Member {
    link: LinkId,
    /// Of its ring's writer, when memory was last short.
    position: usize,
}

/// See the [module](self).
pub struct ShmPoller {
    pub busy: Vec<LinkId>,
    pub doorbell: Arc<Doorbell>,
    budget: Arc<Budget>,
    /// By the index of the link, which also picks its bit in the doorbell.
    members: Vec<Option<Member>>,
    count: usize,
    swept: usize,
    /// The frames of the busy lanes at the last look, and how many looks have found no more.
    idle: (u64, u32),
}

fn bell(link: LinkId) -> u64 {
    1 << (link.index() % BELLS)
}

fn lane<T>(links: &mut Slab<Link<T>>, link: LinkId) -> &mut ShmLane {
    let Kind::Shm(lane) = &mut links[link].lane.0 else { unreachable!("members have shared-memory lanes") };
    lane
}

impl ShmPoller {
    pub fn new(doorbell: Arc<Doorbell>, budget: Arc<Budget>) -> Self {
        Self { busy: Vec::new(), doorbell, budget, members: Vec::new(), count: 0, swept: 0, idle: (0, 0) }
    }

    /// How many lanes there are.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A new lane is busy, since its peer has not been asked for the bell. A worker that may sleep has no busy lanes.
    pub fn add(&mut self, link: LinkId, lane: &ShmLane) {
        self.members.resize(self.members.len().max(link.index() + 1), None);
        self.members[link.index()] = Some(Member { link, position: 0 });
        self.count += 1;
        if self.may_sleep() {
            lane.ask_for_bell(bell(link));
            self.doorbell.ring(bell(link));
        } else {
            self.busy.push(link);
        }
    }

    fn may_sleep(&self) -> bool {
        self.doorbell.eventfd().is_some()
    }

    pub fn remove(&mut self, link: LinkId) {
        self.members[link.index()] = None;
        self.count -= 1;
        self.busy.retain(|&busy| busy != link);
    }

    /// The lanes for which one of `bits` may have been rung.
    pub fn rung(&self, mut bits: u64, lanes: &mut Vec<LinkId>) {
        while bits != 0 {
            let sharing = self.members.iter().skip(bits.trailing_zeros() as usize).step_by(BELLS);
            lanes.extend(sharing.flatten().map(|member| member.link));
            bits &= bits - 1;
        }
    }

    /// Follows the poll of a lane that was rung for, and makes sure that what is left in it gets polled.
    pub fn polled<T>(&mut self, links: &mut Slab<Link<T>>, link: LinkId, had_frames: bool) {
        if self.busy.contains(&link) {
            return;
        }
        let lane = lane(links, link);
        if had_frames && self.busy.len() < MAX_BUSY && !self.may_sleep() {
            lane.ask_for_bell(0);
            self.busy.push(link);
        } else if lane.has_input() {
            self.doorbell.ring(bell(link));
        }
    }

    /// Looks at the next lane in rotation.
    pub fn sweep<T>(&mut self, links: &mut Slab<Link<T>>) {
        if self.count > self.busy.len() {
            self.swept = (self.swept + 1) % self.members.len();
            if let Some(member) = self.members[self.swept].filter(|member| lane(links, member.link).has_input()) {
                self.doorbell.ring(bell(member.link));
            }
        }
    }

    /// Whether the last few calls have found no traffic, `elsewhere` or on a busy lane. Where workers outnumber
    /// processors, the one that is awaited then probably needs ours.
    pub fn has_been_idle<T>(&mut self, links: &mut Slab<Link<T>>, elsewhere: usize) -> bool {
        let frames = self.busy.iter().map(|&link| lane(links, link).frames()).sum();
        self.idle =
            (frames, if frames == self.idle.0 && elsewhere == 0 { (self.idle.1 + 1) % (IDLE_LOOKS + 1) } else { 0 });
        self.idle.1 == IDLE_LOOKS
    }

    /// Stops polling the lanes that have been silent since the last call, or are too many.
    /// If a ring has gone short of memory, takes some back from idle ones.
    pub fn review<T>(&mut self, links: &mut Slab<Link<T>>) {
        for index in (0..self.busy.len()).rev() {
            let link = self.busy[index];
            let lane = lane(links, link);
            let heard = lane.has_been_heard();
            if self.busy.len() > if heard { MAX_BUSY } else { ALWAYS_BUSY } {
                self.busy.swap_remove(index);
                lane.ask_for_bell(bell(link));
                self.doorbell.ring(bell(link));
            }
        }
        if self.budget.take_refusal() {
            for member in self.members.iter_mut().flatten() {
                lane(links, member.link).narrow_if_idle(&mut member.position);
            }
        }
    }
}
