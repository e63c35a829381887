//! Two threads pass a counter back and forth: `cargo run --release -p rucx-ucp --example ping_pong`.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use rucx_ucp::{Context, Result, Settings, Worker};

const BALL: u64 = 1;
const ROUNDS: u32 = 100_000;

pub(crate) fn main() -> Result<()> {
    let context = Context::new(Settings::from_env(None)?)?;
    let worker = Worker::new(&context)?;

    // Addresses are plain bytes. Processes would swap them through a file, a socket or a job launcher.
    let (address, (tell, told)) = (worker.address(), mpsc::channel());
    let peer = thread::spawn(move || -> Result<()> {
        let worker = Worker::new(&context)?;
        let endpoint = worker.connect(&address)?;
        tell.send(worker.address()).expect("the main thread waits for it");
        let mut ball = [0; 4];
        for _ in 0..ROUNDS {
            worker.receive(BALL, &mut ball)?;
            endpoint.send(BALL, &(u32::from_le_bytes(ball) + 1).to_le_bytes())?;
        }
        endpoint.close()
    });

    let endpoint = worker.connect(&told.recv().expect("the peer has a worker"))?;
    let (mut ball, start) = ([0; 4], Instant::now());
    for _ in 0..ROUNDS {
        endpoint.send(BALL, &ball)?;
        worker.receive(BALL, &mut ball)?;
    }
    let (count, each) = (u32::from_le_bytes(ball), start.elapsed() / ROUNDS);
    assert_eq!(count, ROUNDS);
    println!("{count} round trips over {}, {each:?} each", endpoint.transport());
    peer.join().expect("the peer does not panic")
}
