//! Short messages allocate nothing. This has a binary of its own because it replaces the allocator.

mod common;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use common::{pair, progress_until};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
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
