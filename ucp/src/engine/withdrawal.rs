//! Cancelling a tagged send. Once its offer has left, only the receiver can tell whether it is too late.
//!
//! - The sender asks, and goes on waiting. The receiver ends the send, or says that it is too late.
//! - A message can be withdrawn while it is in its peer's `withdrawable`. A receive or a probe takes it out of that.
//! - A withdrawn message stays in the unexpected queue for a while, with a key that finds no transfer.

use rucx_ucs::pool::{Key, Slab};

use super::hoard::Hoard;
use super::inbound::{Inbound, Stage};
use super::inbox::Inbox;
use super::peer::Job;
use super::wire::{Control, Offer, kind};
use super::{Body, Core, Engine, Envelope, Peer, Waiting, outbound};
use crate::Status;
use crate::raw::Request;

impl Engine {
    /// Has `request` end soon, as cancelled, if it is a tagged send that no receive or probe has seen.
    pub fn withdraw(&mut self, request: Request) {
        let key = request.send_key();
        let Some(send) = self.core.outbound.get_mut(key).filter(|send| send.request == Some(request)) else { return };
        if !matches!(send.envelope, Envelope::Tag { .. }) || std::mem::replace(&mut send.withdrawn, true) {
            return;
        }
        let id = send.link;
        let peer = &mut self.node.link(id).expect("a send ends with its link").state;
        // The receiver may be computing.
        peer.origin.wakes_peer = true;
        match send.stage {
            outbound::Stage::Queued(_) => {
                self.core.end_job(Job::Send(key), peer, Status::CANCELED);
                self.core.note_stale_jobs(peer, 1);
            }
            _ => peer.controls.extend(send.withdrawal(key)),
        }
        self.start(id);
        self.node.link(id).inspect(|link| link.lane.nudge());
    }

    /// Whether it is worth waiting to hear whether the send with this key is cancelled. Once a peer has let the
    /// time `run_out`, it is not waited for again until it has been heard from.
    pub fn awaits_verdict(&mut self, key: Key, run_out: bool) -> bool {
        let Some(send) = self.core.outbound.get(key).filter(|send| send.awaits_verdict()) else { return false };
        let Some(link) = self.node.link(send.link) else { return false };
        let heard = Some(link.lane.gauges().frames_received);
        if run_out {
            link.state.unresponsive_at = heard;
        }
        link.state.unresponsive_at != heard
    }

    /// Keeps the sender from withdrawing a message that the program is about to hear of.
    pub(super) fn reveal(&mut self, key: Key) {
        let transfer = &self.core.inbound[key];
        self.node.link(transfer.link).map(|link| link.state.withdrawable.remove(&transfer.offer.key.get()));
    }
}

impl Core {
    /// Follows the end of sends that may have been queued. Their jobs go once they could be half of the queue.
    pub(super) fn note_stale_jobs(&self, peer: &mut Peer, count: usize) {
        peer.stale_jobs += count;
        if 2 * peer.stale_jobs >= peer.queue.len() {
            peer.queue.retain(|job| !matches!(*job, Job::Send(key) if self.outbound.get(key).is_none()));
            peer.stale_jobs = 0;
        }
    }
}

impl Waiting {
    #[inline(always)]
    pub(super) fn is_withdrawn(&self, transfers: &Slab<Inbound>) -> bool {
        matches!(self.body, Body::Transfer(key, _) if transfers.get(key).is_none())
    }
}

impl Inbox<'_> {
    /// Notes a message that no receive has matched, if its sender is waiting for one.
    pub(super) fn allow_withdrawal(&mut self, key: Key) {
        let offer = self.core.inbound[key].offer;
        if !offer.has(Offer::EAGER) || offer.has(Offer::SYNCHRONOUS) {
            self.peer.withdrawable.insert(offer.key.get(), key);
        }
    }

    pub(super) fn too_late(&mut self, key: Key) {
        if let Some(send) = self.core.outbound.get_mut(key).filter(|send| send.link == self.link) {
            send.withdrawn = false;
        }
    }

    pub(super) fn withdraw(&mut self, senders_key: u64) -> Option<()> {
        let Some(key) = self.peer.withdrawable.remove(&senders_key) else {
            self.peer.controls.push_back(Control::new(kind::TOO_LATE, senders_key, 0));
            return Some(());
        };
        (!matches!(self.core.inbound[key].stage, Stage::Arriving)).then_some(())?;
        let core = &mut *self.core;
        if let Some(transfer) = core.inbound.remove(key).filter(|transfer| transfer.offer.has(Offer::EAGER)) {
            core.hoard.release(Hoard::cost(transfer.len));
        }
        self.peer.controls.push_back(Control::with_status(kind::DONE, senders_key, Status::CANCELED));

        core.withdrawn += 1;
        if 2 * core.withdrawn >= core.unexpected.len() {
            core.unexpected.retain(|message| !message.is_withdrawn(&core.inbound));
            core.withdrawn = 0;
        }
        Some(())
    }
}
