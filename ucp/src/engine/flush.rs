//! A flush is a place in the queue of each link that it covers. It completes when the last of them has passed.

use std::cell::Cell;
use std::rc::Rc;

use rucx_uct::LinkId;

use super::peer::Job;
use super::{Core, Engine, Event};
use crate::Status;
use crate::raw::Request;

pub struct Flush {
    request: Request,
    status: Cell<Status>,
}

impl Core {
    /// Ends one link's part of a flush.
    pub(super) fn end_flush(&mut self, flush: Rc<Flush>, status: Status) {
        if status.is_error() {
            flush.status.set(status);
        }
        let Some(Flush { request, status }) = Rc::into_inner(flush) else { return };
        // The sends before it must be seen to complete first.
        if self.events.is_empty() {
            self.complete(request, status.get());
        } else {
            self.events.push_back(Event::Complete(request, status.get()));
        }
    }
}

impl Engine {
    pub fn flush(&mut self, links: &[LinkId], request: Request) -> Status {
        let flush = Rc::new(Flush { request, status: Cell::new(Status::OK) });
        self.call(request, |engine| {
            for &id in links {
                engine.start(id);
                let Some(link) = engine.node.link(id) else { continue };
                if let Some(end) = link.end().filter(|end| !end.orderly || link.state.lost_data) {
                    flush.status.set(end.error.status);
                } else if link.state.has_output(&link.lane) {
                    link.state.queue.push_back(Job::Flush(Rc::clone(&flush)));
                    link.lane.push_out();
                    engine.start(id);
                }
            }
            engine.core.end_flush(flush, Status::OK);
        })
    }
}
