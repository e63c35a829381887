//! Short messages allocate nothing, and clients leave nothing. This has a binary of its own because it replaces the allocator.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use common::{context, isolated, pair, progress_until};
use rucx_gtest::network_tests;
use rucx_ucp::{ActiveSend, Worker};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn short_sends_and_receives_do_not_allocate() {
    const ROUNDS: usize = 1000;
    let (endpoint, receiver) = pair();
    let (mut room, before) = (vec![0; 8], ALLOCATIONS.get());
    for _ in 0..ROUNDS {
        let (receiving, sending) = (receiver.start_receive(1, room), endpoint.start_send(1, "owned"));
        progress_until(&[endpoint.worker(), &receiver], || sending.is_done() && receiving.is_done());
        room = receiving.wait().1;
        endpoint.send(2, b"borrowed").unwrap();
        receiver.receive(2, &mut room).unwrap();
    }
    // Connecting and filling the pools take a few.
    let allocations = ALLOCATIONS.get() - before;
    assert!(allocations < ROUNDS / 10, "{allocations} allocations");
}

network_tests! {
    #[test]
    fn a_reply_endpoint_that_outlives_its_peer_is_freed() {
        isolated(|| {
            let server = Worker::new(&context()).unwrap();
            let inbox = server.inbox(1);
            let serve = |_| {
                let endpoint = Worker::new(&context()).unwrap().connect(&server.address()).unwrap();
                endpoint.send_active(ActiveSend { id: 1, header: &[], wants_reply: true }, b"x").unwrap();
                let reply = inbox.wait().reply.unwrap();
                drop(endpoint);
                progress_until(&[&server], || reply.failure().is_some() && !server.progress());
            };
            (0..10).for_each(serve);
            let before = LIVE_BYTES.load(Relaxed);
            (0..100).for_each(serve);
            let growth = LIVE_BYTES.load(Relaxed).saturating_sub(before);
            assert!(growth < 10_000, "100 clients left {growth} bytes");
        });
    }
}
