//! Moves the data of a matched offer: as a stream of frames, or by a direct copy that both sides work on.

use std::collections::VecDeque;

use rucx_ucs::pool::Key;
use rucx_ucs::settings::RndvScheme;
use rucx_uct::{Lane, Share, Span, Step};

use super::inbound::{self, Inbound};
use super::inbox::Inbox;
use super::outbound::Stage;
use super::peer::Job;
use super::picker::Method;
use super::wire::{Control, Offer, kind};
use super::{Core, Peer};
use crate::Status;
use crate::raw::Source;

impl Inbound {
    /// The two buffers, if each is one run of memory.
    pub(super) fn span(&self) -> Option<Span> {
        let local = self.destination(0, self.len)?.as_ptr();
        Some(Span { local, remote: self.offer.address.get(), len: self.len }).filter(|span| span.remote != 0)
    }

    fn ask_for_stream(&mut self, key: Key, peer: &mut Peer) {
        self.stage = inbound::Stage::Arriving;
        peer.controls.push_back(Control::new(kind::STREAM_IT, self.offer.key.get(), key.to_bits()));
    }
}

/// The receiver's side.
impl Core {
    /// Starts as many matched transfers as may run at once.
    pub(super) fn start_transfers(&mut self, peer: &mut Peer, lane: &mut Lane) -> usize {
        let mut count = 0;
        while let Some(&key) = peer.matched.front() {
            let transfer = &mut self.inbound[key];
            let possible = transfer.span().zip(lane.direct().filter(|direct| direct.is_usable()));
            let method = match (&possible, self.scheme) {
                (None, _) | (_, RndvScheme::Stream) => Method::Stream,
                (Some((_, direct)), RndvScheme::Auto) if direct.is_worth_sharing() => {
                    let Some(method) = peer.picker.get_or_insert_default().start(transfer.len) else { break };
                    transfer.timed = true;
                    method
                }
                (Some(_), _) => Method::Direct,
            };
            match possible.filter(|_| method == Method::Direct).map(|(span, direct)| (span, direct.open(span.len))) {
                Some((span, Some(share))) => {
                    transfer.stage = inbound::Stage::Pulling(share);
                    peer.pulls.push_back(key);
                    if transfer.offer.has(Offer::HELPS) {
                        let values = [share.0, span.local.expose_provenance() as u64];
                        peer.controls.push_back(Control {
                            kind: kind::SHARE_IT,
                            word: transfer.offer.key.get(),
                            values,
                        });
                    }
                }
                Some((_, None)) if !transfer.timed => break,
                _ => transfer.ask_for_stream(key, peer),
            }
            peer.matched.pop_front();
            count += 1;
        }
        count
    }

    /// Copies one part of the oldest direct transfer that has any left, and ends those that are over.
    pub(super) fn pull(&mut self, peer: &mut Peer, lane: &mut Lane) -> usize {
        let Some(direct) = lane.direct() else { return 0 };
        for index in 0..peer.pulls.len() {
            let key = peer.pulls[index];
            let transfer = &mut self.inbound[key];
            let (inbound::Stage::Pulling(share), Some(span)) = (transfer.stage, transfer.span()) else { continue };
            // SAFETY: the share was opened for this span. The receive keeps its buffer until the share is closed or
            // the lane dropped, and a sender revokes its offers before it takes a buffer back.
            match unsafe { direct.pull(share, span, transfer.offer.epoch.get()) } {
                Step::Idle => continue,
                Step::Copied => {
                    peer.lull.beats = 0;
                    return 1;
                }
                Step::Spoiled => transfer.ask_for_stream(key, peer),
                Step::Finished => {
                    let link = transfer.link;
                    self.finish_transfer(link, Some(peer), key);
                }
            }
            peer.pulls.remove(index);
            return 1;
        }
        0
    }
}

/// The sender's side.
impl Inbox<'_> {
    pub(super) fn answer_to_offer(&mut self, control: Control) -> Option<()> {
        let (key, [first, second]) = (Key::from_bits(control.word), control.values);
        let Some(send) = self.core.outbound.get_mut(key) else {
            // The send was cancelled, or we finished its direct copy ourselves.
            if control.kind == kind::STREAM_IT {
                self.peer.controls.push_back(Control::with_status(kind::ABORT, first, Status::CANCELED));
            }
            return Some(());
        };
        (send.link == self.link).then_some(())?;
        match (control.kind, send.stage) {
            (kind::SHARE_IT, Stage::Offered) => {
                send.stage = Stage::Pushing(Share(first), second);
                self.peer.pushes.push_back(key);
            }
            (kind::STREAM_IT, Stage::Offered | Stage::Pushing(..)) => {
                send.stage = Stage::Streaming(first);
                if send.request.is_some() { &mut self.peer.streams } else { &mut self.peer.replies }.push_back(key);
            }
            // At once: MPICH needs to hear of a send's completion before the handler of its reply runs.
            (kind::DONE, Stage::Offered | Stage::Pushing(..)) => {
                self.core.end_job(Job::Send(key), self.peer, control.status())
            }
            // Only the lane knows that it has let go of the data.
            (kind::DONE, Stage::Unconfirmed) => {
                (send.stage, send.status) = (Stage::Passing, control.status());
                self.peer.passing.push_back((send.ticket, Job::Send(key)));
            }
            // It was cancelled while the lane still had its data.
            (kind::DONE, Stage::Passing) => {}
            _ => return None,
        }
        Some(())
    }
}

impl Core {
    /// Sends data that the peer has asked for.
    pub(super) fn stream(&mut self, peer: &mut Peer, lane: &mut Lane, crowded: bool) -> usize {
        self.stream_from(|peer| &mut peer.streams, peer, lane, crowded)
            + self.stream_from(|peer| &mut peer.replies, peer, lane, crowded)
    }

    fn stream_from(
        &mut self,
        queue: impl Fn(&mut Peer) -> &mut VecDeque<Key>,
        peer: &mut Peer,
        lane: &mut Lane,
        crowded: bool,
    ) -> usize {
        let mut count = 0;
        while let Some(&key) = queue(peer).front() {
            if let Some(reply) = self.outbound.get_mut(key)
                && let Stage::Admitted(word) = reply.stage
            {
                let offer = reply.offer(key, lane, false, crowded);
                let values = [key.to_bits(), offer.epoch.get() << 1 | u64::from(offer.has(Offer::HELPS))];
                peer.controls.push_back(Control { kind: kind::GET_OFFER, word, values });
                reply.stage = Stage::Offered;
            }
            if let Some(send) = self.outbound.get_mut(key)
                && let Stage::Streaming(word) = send.stage
            {
                count += send.send_data(kind::DATA, word, peer, lane, self.on_async_thread);
                if !send.is_spent() {
                    break;
                }
                send.let_pass(key, peer, lane);
            }
            queue(peer).pop_front();
        }
        count
    }

    /// Copies one part of the oldest direct transfer that has any left.
    pub(super) fn push(&mut self, peer: &mut Peer, lane: &mut Lane) -> usize {
        while let Some(&key) = peer.pushes.front() {
            if let Some(send) = self.outbound.get_mut(key)
                && let (Stage::Pushing(share, remote), Source::Bytes(bytes)) = (send.stage, &send.source)
                && let Some(direct) = lane.direct()
            {
                // SAFETY: the send is in progress, so its buffer is readable.
                match unsafe { direct.push(share, Span { local: bytes.as_ptr().cast(), remote, len: bytes.len() }) } {
                    Step::Copied => return 1,
                    Step::Finished => send.let_pass(key, peer, lane),
                    Step::Idle | Step::Spoiled => {}
                }
            }
            peer.pushes.pop_front();
        }
        0
    }
}
