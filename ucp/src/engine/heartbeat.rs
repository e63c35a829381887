//! What an engine does once a second, with or without its owner: it keeps a coarse clock, and looks for stalls.
//!
//! Time without headway is counted in beats, so a job that has been suspended as a whole finds none missing.

use std::fmt;
use std::time::{Duration, Instant};

use hashbrown::HashSet;
use rucx_uct::{Link, LinkId};

use super::wire::{Control, kind};
use super::{Engine, Peer, inbound, outbound};

pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// Deaths that fail no operation are logged up to this many a beat, since a job that is killed has many.
const MAX_DEATHS_LOGGED: usize = 8;

/// See the [module](self).
pub struct Heart {
    began: Instant,
    /// By the engine's clock.
    last_beat: u32,
    /// In beats.
    stall_after: Option<u32>,
    deaths: usize,
}

impl Heart {
    pub fn new(stall_timeout: Option<Duration>) -> Self {
        let stall_after = stall_timeout.map(|time| time.as_secs_f32().ceil() as u32);
        Self { began: Instant::now(), last_beat: 0, stall_after, deaths: 0 }
    }

    /// Counts a death, and returns whether to log it by name.
    pub fn has_room_for_death(&mut self) -> bool {
        self.deaths += 1;
        self.deaths <= MAX_DEATHS_LOGGED
    }
}

/// For how long a peer has done nothing, while we had work for it. Our own sending does not count.
#[derive(Default)]
pub struct Lull {
    /// The frames that had come from it when this began, and its mark of what it had taken.
    signs: (u64, u64),
    /// Whether it has been asked for a sign of life since.
    is_asked: bool,
    pub beats: u32,
}

/// What a link's work waits for.
#[derive(Clone, Copy)]
pub enum Obstacle {
    Listener,
    Connection,
    Socket(usize),
    Ring(usize),
    Answer,
    Data,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listener => f.write_str("a listener has neither accepted nor rejected us"),
            Self::Connection => f.write_str("it has not let us connect"),
            Self::Socket(bytes) => write!(f, "the TCP socket is full, and {bytes} more bytes wait for it"),
            Self::Ring(bytes) => write!(f, "the shared-memory ring is full, with {bytes} bytes unread"),
            Self::Answer => f.write_str("it does not answer our requests"),
            Self::Data => f.write_str("the data of a matched message does not come"),
        }
    }
}

impl Obstacle {
    /// `receiving` has the links on which a transfer is under way.
    pub fn on(id: LinkId, link: &Link<Peer>, receiving: &HashSet<LinkId>) -> Option<Self> {
        let (peer, gauges) = (&link.state, link.lane.gauges());
        let is_flowing = |outlet: &super::stream::Outlet| !outlet.paused && !outlet.jobs.is_empty();
        let has_frames = !(peer.controls.is_empty() && peer.streams.is_empty() && peer.replies.is_empty())
            || (!peer.queue.is_empty() && peer.origin.may_write())
            || peer.outlets.values().any(is_flowing);
        Some(match () {
            () if link.end().is_some() => return None,
            () if !link.has_peer() => Self::Listener,
            () if !link.lane.is_open() && !peer.queue.is_empty() => Self::Connection,
            () if gauges.is_blocked && link.lane.is_holding() => Self::Socket(gauges.backlog),
            () if has_frames && gauges.is_blocked => Self::Ring(gauges.backlog),
            () if peer.origin.is_waiting() || peer.lull.is_asked => Self::Answer,
            () if receiving.contains(&id) => Self::Data,
            () => return None,
        })
    }

    fn remedy(self, is_local: bool) -> &'static str {
        match self {
            Self::Listener => "check that the server makes progress and answers each connection request",
            Self::Data => "check whether that process is stopped, or makes no progress calls (rucx stat)",
            _ if is_local => "check whether that process is stopped, or behind with its handlers (rucx stat)",
            _ => "check whether that process is stopped (rucx stat on its host), its output, and the network to it",
        }
    }
}

impl Engine {
    /// Sets the clock, and beats if that is due.
    pub(super) fn keep_time(&mut self) {
        self.core.clock = self.heart.began.elapsed().as_secs() as u32;
        if std::mem::replace(&mut self.heart.last_beat, self.core.clock) == self.core.clock {
            return;
        }
        if let more @ 1.. = std::mem::take(&mut self.heart.deaths).saturating_sub(MAX_DEATHS_LOGGED) {
            log::error!("{more} more peers have died; UCX_LOG_LEVEL=debug names each");
        }
        self.node.end_silent_links();
        self.heart.stall_after.into_iter().for_each(|limit| self.look_for_stalls(limit));
    }

    pub(super) fn links_receiving(&self) -> HashSet<LinkId> {
        let is_under_way = |stage| matches!(stage, inbound::Stage::Arriving | inbound::Stage::Pulling(_));
        self.core.inbound.iter().filter(|(_, it)| is_under_way(it.stage)).map(|(_, it)| it.link).collect()
    }

    fn look_for_stalls(&mut self, limit: u32) {
        use outbound::Stage::{Offered, Pushing, Unconfirmed};
        let waiting_sends =
            self.core.outbound.iter().filter(|(_, it)| matches!(it.stage, Offered | Unconfirmed | Pushing(..)));
        let (offering, receiving) =
            (waiting_sends.map(|(_, it)| it.link).collect::<HashSet<_>>(), self.links_receiving());

        for id in self.node.links().keys_where(|link| link.end().is_none()) {
            let Some(link) = self.node.link(id) else { continue };
            let gauges = link.lane.gauges();
            let signs = (gauges.frames_received, gauges.taken);
            if link.state.lull.signs != signs {
                link.state.lull = Lull { signs, ..Lull::default() };
                continue;
            }
            link.state.lull.is_asked &= offering.contains(&id);
            let (obstacle, lull) = (Obstacle::on(id, link, &receiving), &mut link.state.lull);
            if obstacle.is_none() && !offering.contains(&id) {
                lull.beats = 0;
                continue;
            }
            lull.beats = lull.beats.saturating_add(1);
            match obstacle {
                Some(obstacle) if lull.beats == limit => log::warn!(
                    "stalled for {limit} s on {}: {obstacle}; {}",
                    self.describe(id),
                    obstacle.remedy(self.node.links()[id].lane.is_local())
                ),
                None if 2 * lull.beats >= limit => self.ask_for_sign_of_life(id, limit),
                _ => {}
            }
        }
    }

    fn describe(&self, id: LinkId) -> String {
        match &self.node.links()[id] {
            link if link.has_peer() => format!("the peer {} over {}", link.peer(), self.node.resource_of(id).transport),
            _ => "a new connection".to_owned(),
        }
    }

    /// A send that waits for its receive is no stall, as long as the peer is there.
    fn ask_for_sign_of_life(&mut self, id: LinkId, limit: u32) {
        let peer = &mut self.link(id).state;
        // The peer gets time to answer, however short the limit.
        (peer.lull.beats, peer.lull.is_asked) = (peer.lull.beats.min(limit - 1), true);
        peer.controls.push_back(Control::new(kind::PING, 0, 0));
        self.start(id);
        self.node.link(id).inspect(|link| link.lane.nudge());
    }
}
