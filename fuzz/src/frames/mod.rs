//! Frames on the wire, and the hello before them. An input is a script for both a real worker's [program] and its
//! [peers](peer), which send whatever they like.
//!
//! Whatever they send, the worker writes only where it may, holds memory only for bytes that have really come, ends
//! every request once they have gone, and leaks nothing.

mod peer;
mod program;
mod seeds;
mod value;

use std::sync::Arc;

use rucx_ucp::Context;
use rucx_uct::Resources;
pub use seeds::seeds;

use self::peer::Peers;
use self::program::Program;
use crate::heap::Meter;
use crate::input::Input;
use crate::support;

/// For the worker and its peer when idle, and for the lanes' buffers.
const BASE_MEMORY: usize = 4 << 20;
/// What a worker may set aside on the word of one connection.
const MEMORY_FOR_LINK: usize = 2 << 20;
/// A header of 16 bytes can cost an envelope, in a table that has just doubled.
const MEMORY_FOR_BYTE: usize = 32;

const TIGHT: [(&str, &str); 3] = [("UNEXPECTED_BUDGET", "1k"), ("RNDV_THRESH", "1k"), ("SHM_RING_SIZE", "4k")];

thread_local! {
    static SETUPS: [(Context, Arc<Resources>); 4] = [("tcp", &[][..]), ("posix", &[]), ("tcp", &TIGHT), ("posix", &TIGHT)]
        .map(|(transport, more)| support::settings(transport, more))
        .map(|settings| (Context::new(settings.clone()).unwrap(), support::resources(settings)));
}

/// Who takes the next step. Most are frames.
mod step {
    pub const PROGRAM: u8 = 0;
    /// The worker makes progress, and the peer reads what that has sent.
    pub const EXCHANGE: u8 = 1;
    /// The same, but the peer leaves it unread.
    pub const PROGRESS: u8 = 2;
    pub const BYTES: u8 = 3;
    pub const CALL: u8 = 4;
    pub const SPEAKER: u8 = 5;
    pub const FRAME: u8 = 6;
    pub const COUNT: u8 = 9;
}

pub fn run(input: &[u8]) -> bool {
    let mut input = Input(input);
    let (context, resources) = SETUPS.with(|setups| setups[usize::from(input.byte()) % setups.len()].clone());
    // Keeps the async thread from being started for each input.
    static KEEPER: std::sync::Once = std::sync::Once::new();
    KEEPER.call_once(|| _ = Box::leak(support::worker(&context)));

    let meter = Meter::start();
    let worker = support::worker(&context);
    let mut peers = Peers::new(&worker, resources);
    let mut program = Program::new(&worker, peers.address());
    peers.connect();
    while let Some(step) = input.step() {
        match step % step::COUNT {
            step::PROGRAM => program.act(&mut input),
            step::EXCHANGE => peers.exchange(),
            step::PROGRESS => _ = worker.progress(),
            step::BYTES => peers.send_bytes(input.bytes()),
            step::CALL => peers.call(input.bytes(), input.byte()),
            step::SPEAKER => peers.choose_speaker(input.byte()),
            _ => peers.send_frame(&mut input, program.regions()),
        }
        program.collect();
    }
    peers.exchange();
    let accepted = program.all_went_well();

    let allowed = BASE_MEMORY + MEMORY_FOR_LINK * peers.count() + MEMORY_FOR_BYTE * peers.bytes_sent();
    drop(peers);
    let own_memory = program.finish();
    drop(worker);
    meter.assert_peak_within(allowed + own_memory);
    meter.assert_no_leak();
    accepted
}
