//! A flush is a place in the queue of each link that it covers. It completes when the last of them has passed, and
//! the peer has confirmed any one-sided operations before it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use rucx_uct::{Lane, Link, LinkId};

use super::origin::Awaited;
use super::peer::Job;
use super::wire::{Control, kind};
use super::{Core, Engine, Event, Peer};
use crate::Status;
use crate::raw::Request;

pub struct Flush {
    /// Taken when the flush is cancelled.
    request: Cell<Option<Request>>,
    /// The number of its endpoint, unless it is the whole worker's.
    endpoint: Option<u32>,
    status: Cell<Status>,
}

impl Peer {
    /// Moves on a flush that has reached the front of the queue. Returns whether it has left that.
    pub(super) fn send_flush(&mut self, flush: &Option<Rc<Flush>>, lane: &mut Lane) -> bool {
        if (flush.is_some() && !self.streams.is_empty()) || !self.origin.may_write() {
            return false;
        }
        if self.origin.is_settled() {
            let fault = flush.as_ref().and_then(|_| self.origin.fault.take()).unwrap_or(Status::OK);
            self.passing.extend(flush.clone().map(|flush| (lane.ticket(), Job::Flushed(flush, fault))));
        } else if Control::new(kind::CONFIRM, 0, 0).send(lane) {
            self.origin.unconfirmed = false;
            self.origin.awaited.push_back(Awaited::Flush(flush.clone()));
        } else {
            return false;
        }
        if let Some(flush) = flush {
            let outlets =
                self.outlets.iter_mut().filter(|(number, _)| flush.endpoint.is_none_or(|only| only == **number));
            outlets.for_each(|(_, outlet)| outlet.jobs.push_back(Job::Flush(Some(Rc::clone(flush)))));
        }
        true
    }
}

impl Core {
    /// Cancels the flushes of the endpoint `number`. What they wait for goes on.
    pub(super) fn cancel_flushes(&mut self, peer: &Peer, number: u32) {
        let jobs = peer
            .queue
            .iter()
            .chain(peer.passing.iter().map(|(_, job)| job))
            .chain(peer.outlets.values().flat_map(|outlet| &outlet.jobs));
        let queued = jobs.filter_map(|job| {
            if let Job::Flush(Some(flush)) | Job::Flushed(flush, _) = job { Some(flush) } else { None }
        });
        let asked = peer
            .origin
            .awaited
            .iter()
            .filter_map(|awaited| if let Awaited::Flush(flush) = awaited { flush.as_ref() } else { None });
        for request in
            queued.chain(asked).filter(|flush| flush.endpoint == Some(number)).filter_map(|flush| flush.request.take())
        {
            self.complete(request, Status::CANCELED);
        }
    }

    /// Ends one link's part of a flush.
    pub(super) fn end_flush(&mut self, flush: Rc<Flush>, status: Status) {
        if status.is_error() {
            flush.status.set(status);
        }
        let Some(Flush { request, status, .. }) = Rc::into_inner(flush) else { return };
        let Some(request) = request.get() else { return };
        // The sends before it must be seen to complete first.
        if self.events.is_empty() {
            self.complete(request, status.get());
        } else {
            self.events.push_back(Event::Complete(request, status.get()));
        }
    }
}

fn needs_flush(link: &Link<Peer>) -> bool {
    let origin = &link.state.origin;
    let awaits_server = !link.has_peer() && link.end().is_none();
    awaits_server || link.state.has_output(&link.lane) || !origin.is_settled() || origin.fault.is_some()
}

impl Engine {
    pub fn flush_all(&mut self, request: Request) -> Status {
        let links = self.node.links().keys_where(needs_flush);
        self.flush(&links, None, request)
    }

    pub fn flush(&mut self, links: &[LinkId], endpoint: Option<u32>, request: Request) -> Status {
        // For puts to mapped memory.
        fence(Ordering::SeqCst);
        let is_idle = |link: &Link<Peer>| !needs_flush(link) && link.end().is_none();
        if self.core.events.is_empty() && links.iter().all(|&id| is_idle(&self.node.links()[id])) {
            return Status::OK;
        }
        let flush = Rc::new(Flush { request: Some(request).into(), endpoint, status: Cell::new(Status::OK) });
        self.call(request, |engine| {
            for &id in links {
                if engine.link(id).end().is_some() {
                    engine.wind_up(id);
                }
                let Some(link) = engine.node.link(id) else { continue };
                if let Some(end) = link.end() {
                    if !end.orderly || link.state.lost_data {
                        flush.status.set(end.error.status);
                    }
                    link.state.origin.fault = None;
                } else if needs_flush(link) {
                    link.state.origin.wakes_peer = true;
                    engine.enqueue(id, Job::Flush(Some(Rc::clone(&flush))));
                    if engine.link(id).lane.push_out() {
                        engine.start(id);
                    }
                }
            }
            engine.core.end_flush(flush, Status::OK);
        })
    }
}
