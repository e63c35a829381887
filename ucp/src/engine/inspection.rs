//! Describes an engine for `rucx stat`.

use std::cmp::Reverse;

use rucx_uct::{Link, LinkId};

use super::heartbeat::Obstacle;
use super::inbound::{self, Inbound, Purpose};
use super::{Body, Engine, Envelope, Outbound, Peer, Waiting, outbound};
use crate::matching::Receive;
use crate::snapshot::{self, Bits, Listed, MAX_LISTED, Operation};

/// Describes only the entries that are kept, as there may be millions.
fn listed<T, U>(all: impl Iterator<Item = T>, age: impl Fn(&T) -> u32, describe: impl Fn(T) -> U) -> Listed<U> {
    let (mut oldest, mut total) = (Vec::new(), 0);
    let trim = |oldest: &mut Vec<T>| {
        oldest.sort_by_key(|entry| Reverse(age(entry)));
        oldest.truncate(MAX_LISTED);
    };
    for entry in all {
        oldest.push(entry);
        total += 1;
        if oldest.len() == 2 * MAX_LISTED {
            trim(&mut oldest);
        }
    }
    trim(&mut oldest);
    Listed { total, oldest: oldest.into_iter().map(describe).collect() }
}

impl Engine {
    pub fn snapshot(&self) -> snapshot::Worker {
        let (core, receiving) = (&self.core, self.links_receiving());
        let peers = self.node.links().iter().filter(|(_, link)| link.has_peer() || link.end().is_none());
        let unexpected = core.unexpected.iter().filter(|(_, message)| !message.is_withdrawn(&core.inbound));
        let sends = core.outbound.iter().map(|(_, send)| send).filter(|send| send.request.is_some());
        snapshot::Worker {
            id: Bits(self.node.address().identity().id().0),
            sender_mask: Bits(core.sender_mask),
            absent_for: self.age(self.pace.owner_seen),
            callbacks_due: core.events.len(),
            unexpected_bytes: core.hoard.bytes(),
            unexpected_budget: core.hoard.budget(),
            peers: peers.map(|(id, link)| self.describe_peer(id, link, Obstacle::on(id, link, &receiving))).collect(),
            receives: listed(
                core.posted.iter(),
                |receive| self.age(receive.since()),
                |receive| snapshot::Receive {
                    tag: Bits(receive.pattern().tag),
                    mask: Bits(receive.pattern().mask),
                    size: receive.capacity(),
                    age: self.age(receive.since()),
                },
            ),
            unexpected: listed(unexpected, |(_, it)| self.age(it.since), |(tag, it)| self.describe_message(*tag, it)),
            sends: listed(sends, |send| self.age(send.since), |send| self.describe_send(send)),
            arrivals: listed(self.arrivals(), |arrival| arrival.age, |arrival| arrival),
        }
    }

    fn age(&self, since: u32) -> u32 {
        self.core.clock.saturating_sub(since)
    }

    fn operation(
        &self,
        link: LinkId,
        (kind, tag): (&str, Option<u64>),
        size: usize,
        since: u32,
        state: &str,
    ) -> Operation {
        let peer = self.node.links().get(link).map(|link| Bits(link.peer().id().0));
        Operation { kind: kind.into(), peer, tag: tag.map(Bits), size, age: self.age(since), state: state.into() }
    }

    fn describe_peer(&self, id: LinkId, link: &Link<Peer>, obstacle: Option<Obstacle>) -> snapshot::Peer {
        let (peer, gauges, resource) = (&link.state, link.lane.gauges(), self.node.resource_of(id));
        let obstacle = obstacle.filter(|_| peer.lull.beats > 0);
        snapshot::Peer {
            id: Bits(link.peer().id().0),
            name: if link.has_peer() { link.peer().to_string() } else { "a listener".into() },
            transport: resource.transport.into(),
            device: resource.device.clone(),
            state: match link.end() {
                Some(end) => end.error.message.clone(),
                None if link.lane.is_open() => "connected".into(),
                None if link.is_dormant() => "not connected".into(),
                None => "connecting".into(),
            },
            endpoints: peer.endpoints.len(),
            frames_sent: gauges.frames_sent,
            frames_received: gauges.frames_received,
            credit_bytes: gauges.capacity.saturating_sub(gauges.backlog),
            backlog_bytes: gauges.backlog,
            queued: peer.queue.len(),
            unanswered: peer.origin.awaited.len() + peer.origin.long_gets,
            throttles_us: peer.throttles_us,
            throttled: peer.throttled,
            stalled_on: obstacle.map(|obstacle| obstacle.to_string()),
            stalled_for: obstacle.map_or(0, |_| peer.lull.beats),
            last_tag: peer.last_tag.get().map(Bits),
        }
    }

    fn describe_message(&self, tag: u64, message: &Waiting) -> Operation {
        let state = match message.body {
            Body::Bytes(_) => "held here",
            Body::Transfer(key, _) => match &self.core.inbound[key] {
                transfer if transfer.status.is_error() => "lost with its sender",
                Inbound { stage: inbound::Stage::Offered, .. } => "waits at its sender",
                _ => "held here",
            },
        };
        self.operation(message.from, ("tag", Some(tag)), message.body.len(), message.since, state)
    }

    fn describe_send(&self, send: &Outbound) -> Operation {
        use outbound::Stage;
        let kind = match send.envelope {
            Envelope::Tag { tag, .. } => ("tag", Some(tag)),
            Envelope::Active { .. } => ("active", None),
            Envelope::Put { .. } | Envelope::Reply(_) => ("put", None),
            Envelope::Stream => ("stream", None),
        };
        let state = match send.stage {
            Stage::Queued(_) => Operation::QUEUED,
            Stage::Offered | Stage::Unconfirmed | Stage::Admitted(_) => "waits for its receive",
            Stage::Eager | Stage::Streaming(_) | Stage::Pushing(..) | Stage::Passing => "being sent",
        };
        self.operation(send.link, kind, send.size(), send.since, state)
    }

    fn arrivals(&self) -> impl Iterator<Item = Operation> {
        let transfers = self.core.inbound.iter().filter_map(|(_, transfer)| {
            let receive = transfer.receive?;
            let kind = match transfer.purpose {
                Purpose::Tag => ("tag", Some(receive.info().tag)),
                Purpose::Active(_) => ("active", None),
                Purpose::Get | Purpose::Put { .. } => ("get", None),
            };
            Some(self.operation(transfer.link, kind, transfer.len, receive.since(), "arriving"))
        });
        let streams = self.node.links().iter().flat_map(move |(id, link)| {
            let receives = link.state.inlets.values().flat_map(|inlet| &inlet.receives);
            receives
                .map(move |it| self.operation(id, ("stream", None), it.capacity, it.request.since(), "waits for data"))
        });
        transfers.chain(streams)
    }
}
