//! A flush is a place in the queue of each link that it covers. It completes when the last of them has passed, and
//! the peer has confirmed any one-sided operations before it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{Ordering, fence};

use rucx_uct::{Lane, Link, LinkId};

use super::origin::{Awaited, Origin};
use super::peer::Job;
use super::wire::{Control, kind};
use super::{Core, Engine, Event, Peer};
use crate::Status;
use crate::raw::Request;

/// What a flush answers for.
#[derive(Clone, Copy)]
pub struct Scope {
    /// The number of its endpoint, unless it is the whole worker's.
    pub endpoint: Option<u32>,
    /// Whether the peer's refusal of a one-sided operation can be about one of its own.
    pub reports_refusals: bool,
}

pub struct Flush {
    /// Taken when the flush is cancelled.
    request: Cell<Option<Request>>,
    scope: Scope,
    status: Cell<Status>,
}

impl Origin {
    /// What `flush` says of the one-sided operations before it. A refusal that is not its own is left for another.
    pub(super) fn verdict_for(&mut self, flush: &Flush) -> Status {
        self.fault.take_if(|_| flush.scope.reports_refusals && flush.request.get().is_some()).unwrap_or(Status::OK)
    }
}

impl Peer {
    /// Moves on a flush that has reached the front of the queue. Returns whether it has left that.
    pub(super) fn send_flush(&mut self, flush: &Option<Rc<Flush>>, lane: &mut Lane) -> bool {
        if (flush.is_some() && !self.streams.is_empty()) || !self.origin.may_write() {
            return false;
        }
        if self.origin.is_settled() {
            let fault = flush.as_ref().map_or(Status::OK, |flush| self.origin.verdict_for(flush));
            self.passing.extend(flush.clone().map(|flush| (lane.ticket(), Job::Flushed(flush, fault))));
        } else if Control::new(kind::CONFIRM, 0, 0).send(lane) {
            self.origin.unconfirmed = false;
            self.origin.awaited.push_back(Awaited::Flush(flush.clone()));
        } else {
            return false;
        }
        if let Some(flush) = flush {
            let outlets =
                self.outlets.iter_mut().filter(|(number, _)| flush.scope.endpoint.is_none_or(|only| only == **number));
            outlets.for_each(|(_, outlet)| outlet.jobs.push_back(Job::Flush(Some(Rc::clone(flush)))));
        }
        true
    }
}

impl Core {
    /// Ends the flushes of the endpoint `number`. What they wait for goes on. With `spoils_all`, the worker's flushes
    /// will fail too.
    pub(super) fn fail_flushes(&mut self, peer: &Peer, number: u32, status: Status, spoils_all: bool) {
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
        for flush in queued.chain(asked) {
            if flush.scope.endpoint == Some(number) {
                flush.request.take().into_iter().for_each(|request| self.complete(request, status));
            } else if flush.scope.endpoint.is_none() && spoils_all {
                flush.status.set(status);
            }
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
        self.flush(&links, Scope { endpoint: None, reports_refusals: true }, request)
    }

    pub fn flush(&mut self, links: &[LinkId], scope: Scope, request: Request) -> Status {
        // For puts to mapped memory.
        fence(Ordering::SeqCst);
        let is_idle = |link: &Link<Peer>| !needs_flush(link) && link.end().is_none();
        if self.core.events.is_empty() && links.iter().all(|&id| is_idle(&self.node.links()[id])) {
            return Status::OK;
        }
        let flush = Rc::new(Flush { request: Some(request).into(), scope, status: Cell::new(Status::OK) });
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
