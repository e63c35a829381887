//! A peer's queue of jobs, which go down the lane in the order of posting.

use rucx_ucs::pool::Key;
use rucx_uct::{Lane, LinkId};

use super::outbound::{Stage, Terms};
use super::peer::Job;
use super::wire::MAX_SHORT;
use super::{Core, Engine, Envelope, Event, Outbound, Peer};
use crate::Status;
use crate::raw::Source;

impl Core {
    pub(super) fn rendezvous_from(&self, throttled: bool, lane: &Lane) -> usize {
        let chosen = if lane.is_local() { self.thresholds.intra } else { self.thresholds.inter };
        if throttled { 0 } else { chosen.unwrap_or(lane.eager_limit() + 1) }
    }

    /// Sends queued jobs in order while the lane takes them. Returns zero if it took nothing.
    pub(super) fn send_queued(&mut self, link: LinkId, peer: &mut Peer, lane: &mut Lane, crowded: bool) -> usize {
        let mut count = 0;
        // No job may pass a control frame: that may be the abort of the one before it.
        while peer.controls.is_empty()
            && let Some(job) = peer.queue.pop_front()
        {
            let has_left = match &job {
                Job::Send(key) => self.send_first(*key, peer, lane, crowded, &mut count),
                Job::Get(key, region) => self.send_get(*key, *region, peer, lane),
                Job::Word(op) => self.send_word(link, peer, lane, op),
                Job::Close(number) => {
                    peer.streams.is_empty() && {
                        peer.outlets.entry(*number).or_default().jobs.push_back(Job::Close(*number));
                        true
                    }
                }
                Job::Flush(flush) => peer.send_flush(flush, lane),
                Job::Flushed(..) => unreachable!("that is past the queue"),
            };
            if !has_left {
                peer.queue.push_front(job);
                break;
            }
            count += 1;
        }
        count
    }

    /// Lets short messages skip the queue if they would pass nothing.
    pub(super) fn open_short_path(&self, peer: &mut Peer, lane: &Lane) {
        let clear = peer.queue.is_empty() && peer.controls.is_empty();
        peer.short_below = if clear { self.rendezvous_from(peer.throttles_us, lane).min(MAX_SHORT + 1) } else { 0 };
    }

    /// Returns whether the send has left the queue.
    fn send_first(&mut self, key: Key, peer: &mut Peer, lane: &mut Lane, crowded: bool, frames: &mut usize) -> bool {
        let Some(send) = self.outbound.get(key) else { return true };
        let is_put = send.envelope.is_put();
        if send.envelope.is_stream() {
            peer.outlets.entry(send.endpoint).or_default().jobs.push_back(Job::Send(key));
            return true;
        }
        if is_put && !peer.origin.may_write() {
            return false;
        }
        // A put's place is always ready, so asking first pays only where it allows a direct copy.
        let rendezvous_from = match is_put && lane.direct().is_none() {
            true => usize::MAX,
            false => self.rendezvous_from(peer.throttles_us && !is_put, lane),
        };
        let send = &mut self.outbound[key];
        *frames +=
            send.advance(key, peer, lane, Terms { rendezvous_from, crowded, on_async_thread: self.on_async_thread });
        let (link, has_left) = (send.link, !send.is_in_queue());
        if is_put {
            send.holds_others = matches!(send.stage, Stage::Offered);
            peer.origin.offered_puts += usize::from(send.holds_others);
            self.note_unconfirmed(link, peer);
        }
        has_left
    }

    /// Completes the jobs that the lane has let go of. Returns how many.
    pub(super) fn complete_passed(&mut self, peer: &mut Peer, lane: &Lane) -> usize {
        let mut count = 0;
        while let Some((_, job)) = peer.passing.pop_front_if(|(ticket, _)| lane.has_passed(*ticket)) {
            self.end_job(job, peer, Status::OK);
            count += 1;
        }
        count
    }

    /// Completes a job, with `status` unless it has failed already.
    pub(super) fn end_job(&mut self, job: Job, peer: &mut Peer, status: Status) {
        match job {
            Job::Send(key) => self.outbound.remove(key).into_iter().for_each(|send| self.end_send(send, peer, status)),
            Job::Word(op) => op.request.into_iter().for_each(|request| self.complete(request, status)),
            Job::Flush(flush) => flush.into_iter().for_each(|flush| self.end_flush(flush, status)),
            Job::Flushed(flush, own) => self.end_flush(flush, if own.is_error() { own } else { status }),
            // A get ends with its transfer.
            Job::Get(..) | Job::Close(_) => {}
        }
    }

    fn end_send(&mut self, send: Outbound, peer: &mut Peer, status: Status) {
        peer.origin.offered_puts -= usize::from(send.holds_others);
        let (Some(request), status) = (send.request, if send.status.is_error() { send.status } else { status }) else {
            return;
        };
        if send.source.is_plain() {
            self.complete(request, status);
        } else {
            self.events.extend([Event::Retire(send.source), Event::Complete(request, status)]);
        }
    }
}

impl Engine {
    /// Queues a caller's send and starts on it. A refused one gives its source back.
    pub fn post(&mut self, mut send: Outbound, immediate: bool) -> Result<Status, (Status, Source)> {
        let (id, request) = (send.link, send.request.expect("a caller's send has a request"));
        self.node.connect(id, &mut self.core);
        if let Some(status) = self.refusal(id) {
            return Err((status, send.source));
        } else if immediate {
            return self.post_immediate(send);
        }
        send.since = self.core.clock;
        self.link(id).state.origin.wakes_peer |= send.envelope.is_put();
        let link = self.node.link(id).expect("the endpoint keeps its link");
        let (peer, lane) = (&mut link.state, &mut link.lane);
        // The first short message of a burst need not go through the queues.
        if matches!(send.envelope, Envelope::Tag { .. })
            && lane.batches()
            && !lane.is_holding()
            && peer.burst_turn != self.core.turn
            && peer.short_below > 0
            && send.send_immediately(lane, peer.short_below)
        {
            peer.burst_turn = self.core.turn;
            lane.push_out();
            if !lane.is_holding() {
                return Ok(Status::OK);
            }
            let key = self.core.outbound.insert(send);
            self.core.outbound[key].let_pass(key, peer, lane);
            return Ok(self.call(request, |engine| engine.start(id)));
        }
        let key = self.core.outbound.insert(send);
        request.set_send_key(key);
        Ok(self.call(request, |engine| engine.enqueue(id, Job::Send(key))))
    }

    fn post_immediate(&mut self, mut send: Outbound) -> Result<Status, (Status, Source)> {
        let id = send.link;
        self.start(id);
        let link = self.node.link(id).expect("the endpoint keeps its link");
        let (peer, lane) = (&mut link.state, &mut link.lane);
        lane.push_out();
        let possible = peer.queue.is_empty()
            && peer.controls.is_empty()
            && lane.has_room_now()
            && (peer.origin.may_write() || !send.envelope.is_put());
        let rendezvous_from = self.core.rendezvous_from(peer.throttles_us, lane);
        if !(possible && send.send_immediately(lane, rendezvous_from)) {
            return Err((Status::NO_RESOURCE, send.source));
        }
        if send.envelope.is_put() {
            self.core.note_unconfirmed(id, peer);
        }
        lane.push_out();
        // A kernel that is short of memory may take less than it had room for.
        lane.let_go();
        self.start(id);
        Ok(Status::OK)
    }
}
