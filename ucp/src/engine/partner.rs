//! Endpoints that were made through a listener. Each has one partner, and fails when that is closed.
//!
//! Until the server has answered, the client's endpoint is on a link that leads nowhere, where its operations queue.
//! Once its partner has closed, it is on a link that has ended. So the rest of the engine knows nothing of either.

use std::net::SocketAddr;

use rucx_uct::{End, Introduction, LinkId, Visitor};

use super::Engine;
use super::peer::Job;
use crate::{Error, Status};

impl Engine {
    pub fn visit(&mut self, server: SocketAddr, from: Option<SocketAddr>, number: u32, client_id: u64) -> LinkId {
        let link = self.node.visit(server, from, number, client_id, &mut self.core);
        self.core.visits.insert(number, link);
        link
    }

    pub fn welcome(&mut self, link: LinkId, visitor: Visitor) {
        self.node.welcome(link, visitor, &mut self.core);
        self.keep_watch();
    }

    /// Moves an endpoint and its stream.
    fn move_endpoint(&mut self, from: LinkId, to: LinkId, number: u32) {
        let old = &mut self.link(from).state;
        let (endpoint, inlet) = (old.endpoints.remove(&number), old.inlets.remove(&number));
        let new = &mut self.link(to).state;
        let Some(endpoint) = endpoint else { return self.drop_inlet(to, number) };
        endpoint.move_to(to);
        new.endpoints.insert(number, endpoint);
        if let Some(mut inlet) = inlet {
            // Data may have come by the new link before the server's answer did.
            let waiting = new.inlets.contains_key(&number).then(|| std::mem::take(&mut inlet.receives));
            new.inlets.entry(number).or_insert(inlet);

            waiting.into_iter().flatten().for_each(|receive| self.post_stream_receive(to, number, receive));
        }
        self.list_if_readable(to, number);
    }

    /// Gives the endpoint `number`, and all that it has queued, the link to its server.
    fn join(&mut self, number: u32, to: LinkId) {
        let Some(from) = self.core.visits.remove(&number) else { return };
        let old = &mut self.link(from).state;
        let (queue, known) = (std::mem::take(&mut old.queue), old.failure_is_known);
        for job in &queue {
            match *job {
                Job::Send(key) => self.core.outbound.get_mut(key).into_iter().for_each(|send| send.link = to),
                Job::Get(key, _) => self.core.inbound[key].link = to,
                _ => {}
            }
        }
        let wakes_peer = self.link(from).state.origin.wakes_peer;
        let new = &mut self.link(to).state;
        new.queue.extend(queue);
        new.origin.wakes_peer |= wakes_peer;
        new.failure_is_known |= known;
        new.short_below = 0;
        self.move_endpoint(from, to, number);
        self.node.forget(from);
        self.node.connect(to, &mut self.core);
        self.start(to);
    }

    /// The server has answered the visit that `from` stands for.
    pub fn welcomed(&mut self, from: LinkId, server: Introduction) {
        let Introduction { address, number, local, remote, .. } = server;
        if self.core.visits.get(&number) == Some(&from) {
            match self.node.link_to(address) {
                Ok(to) => self.join(number, to),
                Err(error) => self.node.abandon(from, error, &mut self.core),
            }
        }
        // The server's first frame may have been quicker, and have moved the endpoint.
        let endpoint = self.node.links().iter().find_map(|(_, link)| link.state.endpoints.get(&number));
        endpoint.inspect(|endpoint| endpoint.set_sockets(local, remote));
        self.keep_watch();
    }

    /// A frame that names the endpoint `number` has come by `link`, so that is where it belongs.
    pub fn heard_of(&mut self, link: LinkId, number: u32) {
        if self.core.visits.contains_key(&number) && self.node.link(link).is_some_and(|link| link.end().is_none()) {
            self.join(number, link);
        }
    }

    /// The partner of the endpoint `number` has been closed.
    pub fn partner_closed(&mut self, from: LinkId, number: u32) {
        self.heard_of(from, number);
        let Some(link) =
            self.node.link(from).filter(|link| link.end().is_none() && link.state.endpoints.contains_key(&number))
        else {
            return;
        };
        let error = Error::new(Status::CONNECTION_RESET, format!("the peer {} has closed its endpoint", link.peer()));
        let (known, origin, status) = (link.state.failure_is_known, &link.state.origin, error.status);
        let in_doubt = !origin.is_settled() || origin.fault.is_some();
        let lost_data = self.cancel_sends(from, number, status) || in_doubt;
        if self.link(from).state.inlets.get_mut(&number).is_some_and(|inlet| std::mem::take(&mut inlet.paused)) {
            self.resume_sender(from, number);
        }
        let to = self.node.ended_copy(from, End { error, orderly: true });
        self.link(to).state.failure_is_known = known;
        self.move_endpoint(from, to, number);
        self.wind_up(to);
        let peer = &mut self.link(to).state;
        (peer.lost_data, peer.origin.fault) = (lost_data, lost_data.then_some(status));
    }
}
