//! What the protocols keep for each link.

use std::collections::VecDeque;
use std::rc::Rc;

use hashbrown::HashMap;
use rucx_ucs::pool::Key;
use rucx_uct::{Lane, Ticket};

use super::flush::Flush;
use super::heartbeat::Lull;
use super::origin::{Origin, WordOp};
use super::picker::Picker;
use super::stream::{Inlet, Outlet, StreamReceive};
use super::wire::Control;
use crate::Status;
use crate::raw::Endpoint;

/// An entry in a peer's order of sending.
pub enum Job {
    Send(Key),
    /// A long get, with the key of its region.
    Get(Key, u64),
    Word(WordOp),
    /// Tells the partner of the endpoint with this number that it has been closed.
    Close(u32),
    /// Without one, it is the engine's own.
    Flush(Option<Rc<Flush>>),
    /// One link's part of a flush has ended so.
    Flushed(Rc<Flush>, Status),
}

/// A tag or none, in one word so that noting it is one store. The tag with all bits set passes for none.
#[derive(Default)]
pub struct LastTag(u64);

impl LastTag {
    #[inline(always)]
    pub fn set(&mut self, tag: u64) {
        self.0 = !tag;
    }

    pub fn get(&self) -> Option<u64> {
        (self.0 != 0).then_some(!self.0)
    }
}

/// The keys in its queues may be stale, when a send has been cancelled.
#[derive(Default)]
pub struct Peer {
    /// Shorter messages may skip the queue. Zero while anything is in it, or the lane is not open.
    pub short_below: usize,
    pub is_due: bool,
    pub burst_turn: u32,
    /// Whether the peer has asked us to wait for its receives.
    pub throttles_us: bool,
    pub controls: VecDeque<Control>,
    pub queue: VecDeque<Job>,
    /// At most this many of those have been cancelled.
    pub stale_jobs: usize,
    /// Rendezvous sends whose data the peer has asked for.
    pub streams: VecDeque<Key>,
    /// Rendezvous sends whose direct copy we help with.
    pub pushes: VecDeque<Key>,
    /// To the peer's gets. Nothing of our own may hold them up, nor wait for them.
    pub replies: VecDeque<Key>,
    /// Jobs that are over once the lane has passed their ticket.
    pub passing: VecDeque<(Ticket, Job)>,

    pub origin: Origin,
    /// By the number of the endpoint.
    pub outlets: HashMap<u32, Outlet>,

    /// Whether one of the peer's puts or posted atomics has been refused since it last asked.
    pub refused_access: bool,
    /// Whether we have asked the peer to wait for our receives.
    pub throttled: bool,
    /// Tells `rucx stat` which bits of a tag name this peer.
    pub last_tag: LastTag,
    /// Its messages that it may still take back, by its keys.
    pub withdrawable: HashMap<u64, Key>,
    /// The eager message whose data is arriving.
    pub arriving: Option<Key>,
    /// Of the next active offer.
    pub active_header: Vec<u8>,
    /// Matched rendezvous receives that have not started.
    pub matched: VecDeque<Key>,
    /// Those that copy directly.
    pub pulls: VecDeque<Key>,
    pub picker: Option<Box<Picker>>,

    /// By the number of the endpoint.
    pub inlets: HashMap<u32, Inlet>,
    /// The receive that a stream's frame is landing in.
    pub stream_landing: Option<StreamReceive>,

    pub endpoints: HashMap<u32, Rc<Endpoint>>,
    pub next_endpoint: u32,
    /// Set once the worker has accepted a client of its own.
    pub is_ourselves: bool,
    /// Queued events that will need an endpoint on this link.
    pub holds: usize,
    /// Whether the program has said that it deals with this peer's failure, or has been told of it.
    pub failure_is_known: bool,
    /// Whether the link's end has failed a send.
    pub lost_data: bool,
    /// Whether its process has said that it is exiting with success.
    pub is_leaving: bool,
    pub wound_up: bool,
    /// Whether it is in [`Core::dormant`](super::Core::dormant).
    pub listed_as_dormant: bool,
    pub lull: Lull,
    /// How many frames had come from it when it last left a cancel unanswered.
    pub unresponsive_at: Option<u64>,
}

impl Peer {
    /// Our number for the partner of the peer's endpoint `number`. Partners on one worker cannot share a number.
    pub fn partner_of(&self, number: u32) -> u32 {
        number ^ u32::from(self.is_ourselves && Endpoint::is_by_listener(number))
    }

    /// Whether a flush has anything to wait for.
    pub fn has_output(&self, lane: &Lane) -> bool {
        !(self.controls.is_empty()
            && self.queue.is_empty()
            && self.streams.is_empty()
            && self.outlets.values().all(|outlet| outlet.jobs.is_empty())
            && self.passing.is_empty())
            || lane.is_holding()
    }

    pub fn has_work(&self, lane: &Lane) -> bool {
        self.has_output(lane)
            || self.origin.is_waiting()
            || !(self.replies.is_empty() && self.pushes.is_empty() && self.pulls.is_empty() && self.matched.is_empty())
    }

    pub fn send_controls(&mut self, lane: &mut Lane) -> usize {
        let sent = self.controls.iter().take_while(|control| control.send(lane)).count();
        self.controls.drain(..sent);
        sent
    }
}
