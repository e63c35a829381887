//! The report for people.

use std::io::{self, Write};

use rucx_ucp::snapshot::{Bits, Listed, Operation, Peer, Worker};

use super::asking::Answer;
use super::layout::Layout;
use super::waits::{Directory, Wait, title};

/// Of each list of operations.
const MAX_SHOWN: usize = 10;

pub fn write(to: &mut impl Write, processes: &[Answer], waits: &[Wait]) -> io::Result<()> {
    let directory = Directory(processes);
    for process in processes {
        writeln!(to, "{}: {}", title(process), process.program.escape_debug())?;
        for worker in &process.snapshot.workers {
            write_worker(to, worker, &directory, waits)?;
        }
        if let count @ 1.. = process.snapshot.busy_workers {
            writeln!(
                to,
                "  {count} worker(s) stuck inside a call, such as a datatype's callback or their destruction"
            )?;
        }
        writeln!(to)?;
    }
    Ok(())
}

fn write_worker(to: &mut impl Write, worker: &Worker, directory: &Directory, waits: &[Wait]) -> io::Result<()> {
    let activity = match worker.absent_for {
        0..=2 => "making progress".to_owned(),
        seconds => format!("no progress call for {seconds} s, with {} callbacks due", worker.callbacks_due),
    };
    let Worker { id, unexpected_bytes, unexpected_budget, .. } = worker;
    writeln!(to, "  worker {id}: {activity}; holds {unexpected_bytes} of {unexpected_budget} unexpected bytes")?;
    for peer in &worker.peers {
        write_peer(to, peer, &directory.name(worker, Some(peer.id)))?;
    }
    for wait in waits.iter().filter(|wait| wait.worker == worker.id).take(MAX_SHOWN) {
        write_wait(to, wait)?;
    }
    write_rest(to, &worker.receives, "receives")?;
    for (list, name, direction) in [
        (&worker.arrivals, "arrival", "from"),
        (&worker.sends, "send", "to"),
        (&worker.unexpected, "unexpected", "from"),
    ] {
        for Operation { kind, peer, tag, size, age, state } in list.oldest.iter().take(MAX_SHOWN) {
            let meaning = tag.and_then(|tag| Layout::of(worker).meaning(tag, Bits(u64::MAX)));
            let (tag, peer) = (tag.map(|tag| format!(" {tag}")).unwrap_or_default(), directory.name(worker, *peer));
            writeln!(
                to,
                "    {name}: {kind}{tag}{}, {size} bytes {direction} {peer}, {age} s old, {state}",
                aside(&meaning)
            )?;
        }
        write_rest(to, list, "such entries")?;
    }
    Ok(())
}

fn write_peer(to: &mut impl Write, peer: &Peer, name: &str) -> io::Result<()> {
    let Peer { transport, device, state, frames_sent, frames_received, credit_bytes, queued, unanswered, .. } = peer;
    write!(to, "    peer {name} over {transport}/{device}: {state}")?;
    if frames_sent + frames_received > 0 || *queued > 0 {
        write!(to, "; frames {frames_sent} out, {frames_received} in; credit {credit_bytes} bytes")?;
    }
    let notes = [
        (*queued > 0).then(|| format!("{queued} queued")),
        (*unanswered > 0).then(|| format!("{unanswered} unanswered")),
        peer.throttles_us.then(|| "it throttles us".into()),
        peer.throttled.then(|| "we throttle it".into()),
        peer.stalled_on.as_ref().map(|obstacle| format!("STALLED for {} s: {obstacle}", peer.stalled_for)),
    ];
    notes.into_iter().flatten().try_for_each(|note| write!(to, "; {note}"))?;
    writeln!(to)
}

fn write_wait(to: &mut impl Write, Wait { receive, meaning, awaits, near_misses, .. }: &Wait) -> io::Result<()> {
    let (tag, mask, meaning) = (receive.tag, receive.mask, aside(meaning));
    writeln!(to, "    receive: tag {tag} mask {mask}{meaning}, {} bytes, {} s old", receive.size, receive.age)?;
    if let Some(peer) = awaits {
        writeln!(to, "      waits for {peer}")?;
    }
    for miss in near_misses {
        writeln!(
            to,
            "      nearly matched by tag {}{}, {} bytes from {}",
            miss.tag,
            aside(&miss.meaning),
            miss.size,
            miss.from
        )?;
        writeln!(to, "        {} (bits {})", miss.reason, miss.differing_bits)?;
    }
    Ok(())
}

fn write_rest<T>(to: &mut impl Write, list: &Listed<T>, name: &str) -> io::Result<()> {
    match list.total.saturating_sub(MAX_SHOWN) {
        0 => Ok(()),
        more => writeln!(to, "    and {more} newer {name}; --json lists more"),
    }
}

fn aside(text: &Option<String>) -> String {
    text.as_ref().map(|text| format!(" ({text})")).unwrap_or_default()
}
