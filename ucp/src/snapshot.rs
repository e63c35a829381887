//! What a process tells `rucx stat` of itself. It travels as JSON, and `docs/troubleshooting.md` explains it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The abstract socket of a process is named this, its pid, a dash, and a random number.
pub const SOCKET_PREFIX: &str = "rucx-stat-";
/// The most entries in each list of operations. The oldest are kept.
pub const MAX_LISTED: usize = 4096;

/// 64 bits, written in hexadecimal, since many readers of JSON would round a number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Bits(pub u64);

impl fmt::Display for Bits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#018x}", self.0)
    }
}

impl From<Bits> for String {
    fn from(bits: Bits) -> Self {
        bits.to_string()
    }
}

impl TryFrom<String> for Bits {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map(Self)
    }
}

/// One process.
#[derive(Debug, Serialize, Deserialize)]
pub struct Process {
    /// Its MPI launcher's name for its job.
    pub job: Option<String>,
    /// Its rank in that job.
    pub rank: Option<u32>,
    /// Its workers, but for the busy ones.
    pub workers: Vec<Worker>,
    /// How many workers stayed inside one call for as long as we waited.
    pub busy_workers: usize,
}

/// One worker.
#[derive(Debug, Serialize, Deserialize)]
pub struct Worker {
    /// Its name among all workers.
    pub id: Bits,
    /// The bits of a tag that tell its sender, if the program has said so.
    pub sender_mask: Bits,
    /// Seconds since its last progress call.
    pub absent_for: u32,
    /// Callbacks and handlers that wait for its next one.
    pub callbacks_due: usize,
    /// The bytes held for unexpected messages.
    pub unexpected_bytes: usize,
    /// Past this many, senders are throttled.
    pub unexpected_budget: usize,
    /// The workers that it knows.
    pub peers: Vec<Peer>,
    /// Tagged receives that have not matched.
    pub receives: Listed<Receive>,
    /// Messages that no receive has matched.
    pub unexpected: Listed<Operation>,
    /// Sends and puts that have not completed.
    pub sends: Listed<Operation>,
    /// Matched receives, stream receives and long gets that have not completed.
    pub arrivals: Listed<Operation>,
}

/// The oldest entries of a list.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listed<T> {
    /// How many there are.
    pub total: usize,
    /// Up to [`MAX_LISTED`] of them.
    pub oldest: Vec<T>,
}

/// Another worker, as one sees it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Peer {
    /// Its [`Worker::id`].
    pub id: Bits,
    /// Its host and pid.
    pub name: String,
    /// What carries the data, or will be tried first.
    pub transport: String,
    /// Likewise.
    pub device: String,
    /// `connected`, `connecting`, `not connected`, or why it is lost.
    pub state: String,
    /// How many of our endpoints lead to it.
    pub endpoints: usize,
    /// Since the connection was made.
    pub frames_sent: u64,
    /// Likewise.
    pub frames_received: u64,
    /// The bytes that our lane to it can take now.
    pub credit_bytes: usize,
    /// The bytes in that lane that it has not taken.
    pub backlog_bytes: usize,
    /// Operations that wait for credit or for their turn.
    pub queued: usize,
    /// Gets, atomics and flushes that wait for its answer.
    pub unanswered: usize,
    /// Whether its budget is spent, so that our messages wait for their receives.
    pub throttles_us: bool,
    /// The same the other way.
    pub throttled: bool,
    /// What our work waits for, if nothing has moved for a second or more.
    pub stalled_on: Option<String>,
    /// For how many seconds.
    pub stalled_for: u32,
    /// Of its latest tagged message to us.
    pub last_tag: Option<Bits>,
}

/// A tagged receive.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receive {
    /// The bits wanted.
    pub tag: Bits,
    /// The bits that count.
    pub mask: Bits,
    /// Its buffer's.
    pub size: usize,
    /// In seconds.
    pub age: u32,
}

/// Something on its way to or from one peer.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    /// `tag`, `active`, `stream`, `put` or `get`.
    pub kind: String,
    /// The [`Peer::id`], unless the peer has gone and been forgotten.
    pub peer: Option<Bits>,
    /// For the kind `tag`.
    pub tag: Option<Bits>,
    /// In bytes.
    pub size: usize,
    /// In seconds.
    pub age: u32,
    /// How far it has come.
    pub state: String,
}

impl Operation {
    /// The state of a send that its receiver knows nothing of.
    pub const QUEUED: &str = "queued";
}
