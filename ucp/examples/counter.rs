//! Threads draw tickets from a counter whose owner makes no call: `cargo run --release -p rucx-ucp --example counter`.

use std::sync::atomic::Ordering;
use std::thread;

use rucx_ucp::{Access, Atomic, Context, Region, Result, Settings, Worker};

const CLIENTS: u64 = 3;
const TICKETS_EACH: u64 = 1000;
const COUNTER: usize = 0;

pub(crate) fn main() -> Result<()> {
    let context = Context::new(Settings::from_env(None)?)?;
    let owner = Worker::new(&context)?;
    let region = Region::allocate(&context, size_of::<u64>(), Access::all())?;

    // Both are plain bytes, which could as well go to other processes.
    let (address, key) = (owner.address(), region.key());
    let draw = || -> Result<Vec<u64>> {
        let key = Worker::new(&context)?.connect(&address)?.unpack_key(&key)?;
        (0..TICKETS_EACH).map(|_| key.fetch(COUNTER, Atomic::Add(1))).collect()
    };
    let drawn: Result<Vec<_>> = thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(draw)).collect();
        clients.into_iter().map(|client| client.join().expect("a client does not panic")).collect()
    });

    let mut tickets = drawn?.concat();
    tickets.sort_unstable();
    let count = region.atomic_u64(COUNTER)?.load(Ordering::Acquire);
    assert_eq!(count, CLIENTS * TICKETS_EACH);
    assert!(tickets.into_iter().eq(0..count), "a ticket was drawn twice");
    println!("{CLIENTS} clients drew {count} different tickets");
    Ok(())
}
