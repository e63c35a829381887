//! How endpoints, links and the engine end, so that every request does too.
//!
//! A buffer goes back to its owner only after the lane has been dropped, or has let go of it.

use std::mem::take;
use std::time::{Duration, Instant};

use rucx_uct::{End, Lane, Link, LinkId};

use super::inbound::{Inbound, Stage};
use super::origin::Awaited;
use super::peer::Job;
use super::wire::{Control, kind};
use super::{Engine, Event, Peer};
use crate::raw::Request;
use crate::{Error, Status};

/// How long a worker that is being destroyed waits for room to tell its peers that their messages have arrived.
const LAST_CALL: Duration = Duration::from_secs(1);
const MAX_DORMANT: usize = 256;

impl Engine {
    /// Connects now, and has the endpoint `number` told when the link ends.
    pub fn watch_for_failure(&mut self, id: LinkId, number: u32) {
        let peer = &mut self.link(id).state;
        peer.failure_is_known = true;
        if peer.wound_up {
            self.core.events.push_back(Event::Failed(id, number));
        }
        self.watch_for_death(id);
    }

    /// Only a connection can tell of a death.
    pub(super) fn watch_for_death(&mut self, id: LinkId) {
        self.node.connect(id, &mut self.core);
        self.keep_watch();
    }

    /// The status with which a new operation fails, if the link has ended or memory is short.
    pub(super) fn refusal(&mut self, id: LinkId) -> Option<Status> {
        let Some(status) = self.link(id).end().map(|end| end.error.status) else { return self.core.admit().err() };
        self.report(id, true);
        Some(status)
    }

    /// Fails a receive or a get that has not started.
    #[cold]
    pub(super) fn refuse(&mut self, request: Request, status: Status) -> Status {
        if !request.scatters() {
            return status;
        }
        // Its sink can be dropped only outside the engine.
        self.core.events.push_back(Event::Complete(request, status));
        Status::IN_PROGRESS
    }

    /// Logs why a link has ended: once as an error if it `matters`, and the program does not deal with it.
    fn report(&mut self, id: LinkId, matters: bool) {
        let link = self.link(id);
        let unexpected = matters && !std::mem::replace(&mut link.state.failure_is_known, true);
        if let Some(end) = link.end() {
            log::log!(if unexpected { log::Level::Error } else { log::Level::Debug }, "{}", end.error);
        }
    }

    /// Ends all that depends on a link that has ended. Returns zero if that had been done.
    pub(super) fn wind_up(&mut self, id: LinkId) -> usize {
        let (core, Some(link)) = (&mut self.core, self.node.link(id)) else { return 0 };
        let Some((status, orderly)) = link.end().map(|end| (end.error.status, end.orderly)) else { return 0 };
        let has_peer = link.has_peer();
        let (peer, lane) = (&mut link.state, &mut link.lane);
        peer.controls.clear();
        if peer.wound_up {
            return 0;
        }

        let is_death = lane.is_open() && !orderly && !peer.is_leaving && !peer.failure_is_known;

        // The peer may have finished its part just before it went.
        let (passed, stuck) =
            take(&mut peer.passing).into_iter().partition::<Vec<_>, _>(|(ticket, _)| lane.has_passed(*ticket));
        let is_copied = |transfer: &Inbound| match (transfer.stage, lane.direct()) {
            (Stage::Pulling(share), Some(direct)) => {
                transfer.link == id && transfer.span().is_some_and(|span| direct.is_copied(share, span))
            }
            _ => false,
        };
        let copied = core.inbound.keys_where(is_copied);
        *lane = Lane::default();
        passed.into_iter().for_each(|(_, job)| core.end_job(job, peer, Status::OK));
        copied.into_iter().for_each(|key| core.finish_transfer(id, None, key));

        let sends = core.outbound.keys_where(|send| send.link == id);
        let transfers =
            core.inbound.keys_where(|transfer| transfer.link == id && !matches!(transfer.stage, Stage::Over));
        let awaited = take(&mut peer.origin.awaited);
        let lost_data = sends.iter().any(|&key| core.outbound[key].request.is_some())
            || peer.queue.iter().any(|job| matches!(job, Job::Word(_) | Job::Get(..)))
            || awaited.iter().any(|awaited| matches!(awaited, Awaited::Value(_)))
            || peer.origin.long_gets > 0 || !has_peer
            // A peer that leaves in order has given up its memory, and what was still on its way there.
            || (!orderly && (peer.origin.unconfirmed || !awaited.is_empty()));
        let failed_operation =
            lost_data || !transfers.is_empty() || peer.inlets.values().any(|inlet| !inlet.receives.is_empty());
        let awaited = awaited.into_iter().filter_map(|awaited| match awaited {
            Awaited::Value(request) => {
                core.complete(request, status);
                None
            }
            Awaited::Flush(flush) => Some(Job::Flush(flush)),
        });
        let rest: Vec<_> = stuck
            .into_iter()
            .map(|(_, job)| job)
            .chain(awaited)
            .chain(take(&mut peer.queue))
            .chain(take(&mut peer.outlets).into_values().flat_map(|outlet| outlet.jobs))
            .collect();
        sends.into_iter().for_each(|key| core.end_job(Job::Send(key), peer, status));
        transfers.into_iter().for_each(|key| core.fail_transfer(key, status));
        rest.into_iter().for_each(|job| core.end_job(job, peer, if lost_data { status } else { Status::OK }));
        peer.stream_landing.inspect(|receive| core.complete(receive.request, status));
        peer.inlets.values_mut().for_each(|inlet| core.end_receives(inlet, status));
        peer.endpoints.values().for_each(|endpoint| endpoint.unsettle());
        core.visits.retain(|_, visit| *visit != id);
        core.events.extend(peer.endpoints.keys().map(|&number| Event::Failed(id, number)));

        let (endpoints, inlets) = (take(&mut peer.endpoints), take(&mut peer.inlets));
        let Peer { is_due, holds, failure_is_known, .. } = *peer;
        *peer =
            Peer { endpoints, inlets, is_due, holds, failure_is_known, lost_data, wound_up: true, ..Peer::default() };
        peer.origin.fault = lost_data.then_some(status);
        let matters = failed_operation || (is_death && self.heart.has_room_for_death());
        self.report(id, matters);
        self.forget_if_unused(id);
        1
    }

    fn forget_if_unused(&mut self, id: LinkId) {
        if self
            .node
            .link(id)
            .is_some_and(|Link { state, .. }| state.endpoints.is_empty() && state.holds == 0 && state.wound_up)
        {
            self.node.forget(id);
        }
    }

    /// The caller keeps the endpoint alive until it has left the engine.
    pub fn remove_endpoint(&mut self, id: LinkId, number: u32) {
        self.link(id).state.endpoints.remove(&number);
        self.drop_inlet(id, number);
        self.forget_if_unused(id);
        self.limit_dormant_links(id);
    }

    /// Nothing would ever end a link that has not connected. Recent ones are kept, as they number their endpoints.
    fn limit_dormant_links(&mut self, id: LinkId) {
        let is_unused = |link: &&mut Link<Peer>| link.is_dormant() && link.state.endpoints.is_empty();
        if let Some(link) = self.node.link(id).filter(is_unused)
            && !std::mem::replace(&mut link.state.listed_as_dormant, true)
        {
            self.core.dormant.push_back(id);
        }
        if self.core.dormant.len() > MAX_DORMANT
            && let Some(oldest) = self.core.dormant.pop_front()
            && let Some(link) = self.node.link(oldest)
        {
            link.state.listed_as_dormant = false;
            if is_unused(&link) {
                self.node.forget(oldest);
            }
        }
    }

    /// The link for closed endpoints, on which every operation fails.
    pub fn dead_end(&mut self) -> LinkId {
        *self.core.dead_end.get_or_insert_with(|| {
            let error = Error::new(Status::NOT_CONNECTED, "an endpoint was used after it was closed; create a new one");
            let id = self.node.dead_end(End { error, orderly: false });
            self.node.link(id).expect("it is new").state = Peer { wound_up: true, holds: 1, ..Peer::default() };
            id
        })
    }

    /// Tells each peer that the end of this process will be no death. It waits for room until `deadline`.
    pub fn announce_exit(&mut self, deadline: Instant) {
        let mut untold = self.node.links().keys_where(|link| link.lane.is_open() && link.end().is_none());
        untold.retain(|&id| !self.link(id).lane.mark_as_leaving());
        for &id in &untold {
            self.link(id).state.controls.push_back(Control::new(kind::LEAVING, 0, 0));
        }
        while !untold.is_empty() {
            untold.retain(|&id| {
                let Link { state, lane, .. } = self.link(id);
                state.send_controls(lane);
                lane.push_out();
                (lane.is_holding() || !state.controls.is_empty()) && Instant::now() < deadline
            });
            std::thread::yield_now();
        }
    }

    pub(super) fn drop_inlet(&mut self, id: LinkId, number: u32) {
        if let Some(mut inlet) = self.link(id).state.inlets.remove(&number) {
            self.core.end_receives(&mut inlet, Status::CANCELED);
            if inlet.paused {
                self.resume_sender(id, number);
            }
        }
    }

    /// Tells the partner of an endpoint that is being closed, after all that it has sent.
    pub fn tell_partner(&mut self, id: LinkId, number: u32) {
        if self.link(id).end().is_none() {
            self.enqueue(id, Job::Close(number));
        }
    }

    pub fn cancel_flushes(&mut self, id: LinkId, number: u32) {
        self.core.fail_flushes(&self.node.links()[id].state, number, Status::CANCELED, false);
    }

    /// Ends the sends of the endpoint `number`, without waiting for the peer. Returns whether there were any.
    pub fn cancel_sends(&mut self, id: LinkId, number: u32, status: Status) -> bool {
        let sends =
            self.core.outbound.keys_where(|send| send.link == id && send.endpoint == number && send.request.is_some());
        if sends.is_empty() {
            return false;
        }
        let link = self.node.link(id).expect("the endpoint keeps its link");
        // First, or they would succeed once the sends before them have gone.
        self.core.fail_flushes(&link.state, number, status, status != Status::CANCELED);
        link.lane.let_go();
        if let Some(direct) = link.lane.direct() {
            direct.revoke_offers();
        }
        for &key in &sends {
            link.state.controls.extend(self.core.outbound[key].abort_frame(key));
            self.core.end_job(Job::Send(key), &mut link.state, status);
        }
        self.core.note_stale_jobs(&mut link.state, sends.len());
        self.start(id);
        true
    }

    /// Gives the peers a moment to take the control frames that their sends wait for.
    fn send_last_controls(&mut self) {
        let deadline = Instant::now() + LAST_CALL;
        loop {
            self.advance_all();
            let waiting = |link: &&Link<Peer>| link.lane.is_open() && !link.state.controls.is_empty();
            let nudged =
                self.node.links().iter().map(|(_, link)| link).filter(waiting).map(|link| link.lane.nudge()).count();
            if nudged == 0 || Instant::now() > deadline {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
            self.node.attend(&mut self.core);
        }
    }

    /// Closes all links. Returns the receives that were left over, and all that must be dropped outside the engine.
    pub fn stop(&mut self) -> (Vec<Request>, impl Sized + use<>) {
        self.send_last_controls();
        let (peers, core) = (self.node.shut_down(), &mut self.core);
        let (inbound, outbound, events) = (take(&mut core.inbound), take(&mut core.outbound), take(&mut core.events));
        let streaming = peers
            .iter()
            .flat_map(|peer| peer.inlets.values().flat_map(|inlet| &inlet.receives).chain(&peer.stream_landing));
        let matched = inbound.iter().filter_map(|(_, transfer)| transfer.receive);
        let completed = events
            .iter()
            .filter_map(|event| if let Event::Complete(request, _) = event { Some(*request) } else { None });
        let receives = streaming
            .map(|receive| receive.request)
            .chain(matched)
            .chain(completed)
            .chain(core.posted.iter())
            .collect();
        core.posted = Default::default();
        (receives, (peers, outbound, events))
    }
}
