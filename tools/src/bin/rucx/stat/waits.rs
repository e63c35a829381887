//! Sets each waiting receive beside the messages that nearly match it, and works out whom it waits for.

use rucx_ucp::snapshot::{Bits, Operation, Receive, Worker};
use serde::Serialize;

use super::asking::Answer;
use super::layout::Layout;

const MAX_NEAR_MISSES: usize = 3;

#[derive(Serialize)]
pub struct Wait {
    pub pid: i32,
    pub worker: Bits,
    #[serde(flatten)]
    pub receive: Receive,
    pub meaning: Option<String>,
    /// The peer that the tag names, if it names one and that can be told.
    pub awaits: Option<String>,
    pub near_misses: Vec<NearMiss>,
}

#[derive(Serialize)]
pub struct NearMiss {
    pub tag: Bits,
    pub meaning: Option<String>,
    pub size: usize,
    pub from: String,
    /// Among the bits that count for the receive.
    pub differing_bits: Bits,
    pub reason: &'static str,
}

/// Names workers by their ids.
pub struct Directory<'a>(pub &'a [Answer]);

impl<'a> Directory<'a> {
    fn workers(&self) -> impl Iterator<Item = (&'a Answer, &'a Worker)> + use<'a> {
        self.0.iter().flat_map(|process| process.snapshot.workers.iter().map(move |worker| (process, worker)))
    }

    /// The peer of `worker` with this id.
    pub fn name(&self, worker: &Worker, id: Option<Bits>) -> String {
        let shown = self.workers().find(|(_, other)| Some(other.id) == id).map(|(process, _)| title(process));
        let known = || worker.peers.iter().find(|peer| Some(peer.id) == id).map(|peer| peer.name.clone());
        shown.or_else(known).unwrap_or_else(|| "a peer that has gone".into())
    }
}

pub fn title(process: &Answer) -> String {
    match process.snapshot.rank {
        Some(rank) => format!("rank {rank} (pid {})", process.pid),
        None => format!("pid {}", process.pid),
    }
}

/// A tagged message for one worker, and who sends it.
struct Message {
    tag: u64,
    size: usize,
    from: Option<Bits>,
}

/// Those that wait at `worker`, and those that their senders have not been able to tell it of.
fn messages_for(worker: &Worker, directory: &Directory) -> Vec<Message> {
    let message = |it: &Operation, from| Some(Message { tag: it.tag?.0, size: it.size, from });
    let is_held_up = |send: &&Operation| send.peer == Some(worker.id) && send.state == Operation::QUEUED;
    let queued = directory.workers().flat_map(|(_, sender)| {
        sender.sends.oldest.iter().filter(is_held_up).filter_map(|send| message(send, Some(sender.id)))
    });
    worker.unexpected.oldest.iter().filter_map(|it| message(it, it.peer)).chain(queued).collect()
}

/// A peer is known by the sender's bits of any tag that it has been seen to use.
fn awaited(
    process: &Answer,
    worker: &Worker,
    receive: &Receive,
    messages: &[Message],
    directory: &Directory,
) -> Option<String> {
    let layout = Layout::of(worker);
    let bits = Some(layout.sender_bits()).filter(|&bits| bits != 0 && receive.mask.0 & bits == bits)?;
    let last_tags = worker.peers.iter().filter_map(|peer| Some((peer.last_tag?.0, Some(peer.id))));
    let mut seen = messages.iter().map(|message| (message.tag, message.from)).chain(last_tags);
    let by_tag = seen.find(|(tag, _)| (tag ^ receive.tag.0) & bits == 0).map(|(_, id)| directory.name(worker, id));
    by_tag.or_else(|| {
        let rank = layout.world_rank(receive)?;
        let is_it = |other: &&Answer| other.snapshot.job == process.snapshot.job && other.snapshot.rank == Some(rank);
        Some(directory.0.iter().find(is_it).map_or_else(|| format!("rank {rank}"), title))
    })
}

fn near_misses(worker: &Worker, receive: &Receive, messages: &[Message], directory: &Directory) -> Vec<NearMiss> {
    let layout = Layout::of(worker);
    let differing = |message: &Message| (message.tag ^ receive.tag.0) & receive.mask.0;
    let mut near: Vec<_> = messages.iter().filter_map(|it| Some((it, layout.near_miss(differing(it))?))).collect();
    near.sort_by_key(|(it, _)| (differing(it) & layout.sender_bits() != 0, differing(it).count_ones()));
    let describe = |(message, reason): (&Message, _)| NearMiss {
        tag: Bits(message.tag),
        meaning: layout.meaning(Bits(message.tag), Bits(u64::MAX)),
        size: message.size,
        from: directory.name(worker, message.from),
        differing_bits: Bits(differing(message)),
        reason,
    };
    near.into_iter().take(MAX_NEAR_MISSES).map(describe).collect()
}

pub fn explain(processes: &[Answer]) -> Vec<Wait> {
    let (directory, mut waits) = (Directory(processes), Vec::new());
    for (process, worker) in directory.workers() {
        let messages = messages_for(worker, &directory);
        waits.extend(worker.receives.oldest.iter().map(|receive| Wait {
            pid: process.pid,
            worker: worker.id,
            receive: receive.clone(),
            meaning: Layout::of(worker).meaning(receive.tag, receive.mask),
            awaits: awaited(process, worker, receive, &messages, &directory),
            near_misses: near_misses(worker, receive, &messages, &directory),
        }));
    }
    waits
}
