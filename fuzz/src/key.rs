//! Packed memory keys. An input is a mode, the difference from a real key, and then accesses to make with the result.
//!
//! The worker's peer is itself, so the owner's checks run too. Whatever a key claims, no access may leave its region,
//! write to one that is only readable, or fail to end.

use std::ops::Range;
use std::rc::Rc;

use rucx_ucp::raw::{Access, Atomic, AtomicOp, Endpoint, Memory, RemoteKey, Request, Sink, Source, Width, Worker};
use rucx_ucp::{Context, Status};

use crate::guarded::Guarded;
use crate::input::{Input, change, size};
use crate::support::{self, wait_until};

const REGION_LEN: usize = 64 << 10;
const CHECKSUM: Range<usize> = 4..8;
/// Always put back, so that no other process's descriptors are looked at.
const PID: Range<usize> = RemoteKey::PACKED_LEN - 16..RemoteKey::PACKED_LEN - 12;

/// Never dropped.
struct Owner {
    worker: Box<Worker>,
    endpoint: Rc<Endpoint>,
    /// Allocated, writable and readable.
    regions: [Memory; 3],
    writable: Guarded,
    readable: Guarded,
}

thread_local! {
    static OWNER: std::cell::RefCell<&'static mut Owner> = Box::leak(Box::new(Owner::new())).into();
}

impl Owner {
    fn new() -> Self {
        let context = Context::new(support::settings("self", &[])).unwrap();
        let (worker, writable, readable) =
            (support::worker(&context), Guarded::new(REGION_LEN), Guarded::new(REGION_LEN));
        // SAFETY: the worker and the buffers neither move nor go, and no address is fixed.
        let (endpoint, regions) = unsafe {
            let map = |buffer: &Guarded, access| Memory::map(buffer.inside().as_ptr().cast(), REGION_LEN, access);
            let allocated = Memory::allocate(&context, REGION_LEN, None, Access::all());
            let regions = [allocated, map(&writable, Access::all()), map(&readable, Access::READ)];
            (support::endpoint(&worker, &support::address_of(&worker)), regions.map(Result::unwrap))
        };
        assert_eq!(regions[0].pack()[PID], std::process::id().to_le_bytes(), "the pid has moved within a key");
        Self { worker, endpoint, regions, writable, readable }
    }

    fn finish(&self, start: impl FnOnce(Request) -> Status) -> Status {
        // SAFETY: the worker is in a box, and the request is recycled once it has completed.
        let request = unsafe { self.worker.new_request() }.unwrap();
        let mut status = start(request);
        if status == Status::IN_PROGRESS {
            wait_until(&self.worker, "an access ended", || request.status() != Status::IN_PROGRESS);
            status = request.status();
        }
        // SAFETY: as above.
        unsafe { self.worker.recycle(request) };
        status
    }

    /// Returns whether it succeeded.
    fn access(&self, step: u8, key: &RemoteKey, region: &Memory, input: &mut Input<'_>) -> bool {
        let (start, len, _) = key.extent();
        let true_start = region.bytes().addr() as u64;
        let base = input.pick(&[start, start.wrapping_add(len), true_start, true_start + REGION_LEN as u64, 0]);
        let address = base.wrapping_add(input.size() as u64).wrapping_sub(input.size() as u64);
        if let Ok(local) = key.local_address(address)
            && address.wrapping_sub(start) < len
        {
            // SAFETY: this is what a key promises, and what is under test.
            unsafe { local.write_volatile(1) };
        }
        let width = input.pick(&[Width::Wide, Width::Narrow]);
        let mut buffer = Guarded::new(if step % 4 < 2 { input.size() } else { width as usize });
        let (endpoint, bytes) = (&self.endpoint, buffer.inside());
        let atomic = Atomic { op: AtomicOp::Add, width, operand: 1, expected: 0 };
        // SAFETY: the buffer outlives the request, and has room for an atomic's word.
        let status = self.finish(|request| unsafe {
            match step % 4 {
                0 => endpoint.put(Source::Bytes(bytes), address, key, false, request),
                1 => endpoint.get(Sink::Bytes(bytes), address, key, request),
                2 => endpoint.atomic(atomic, address, key, Some((bytes.cast(), request))),
                _ => endpoint.atomic(atomic, address, key, None),
            }
        });
        let flushed = self.finish(|request| endpoint.flush(request));
        buffer.reclaim();
        (status, flushed) == (Status::OK, Status::OK)
    }
}

pub fn run(input: &[u8]) -> bool {
    OWNER.with_borrow_mut(|owner| {
        let mut input = Input(input);
        let (region, mode) = (&owner.regions[usize::from(input.byte()) % 3], input.byte());
        let (mut packed, changes) = (region.pack().to_vec(), input.bytes());
        change(&mut packed, changes);
        packed[PID].copy_from_slice(&std::process::id().to_le_bytes());
        match mode % 16 {
            15 => packed.resize(changes.len(), 0),
            14 => {}
            _ => {
                let checksum = crc32fast::hash(&packed[CHECKSUM.end..]);
                packed[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
            }
        }
        let Ok(key) = RemoteKey::unpack(&owner.endpoint, &packed) else { return false };
        let mut accepted = true;
        for _ in 0..8 {
            let Some(step) = input.step() else { break };
            accepted &= owner.access(step, &key, region, &mut input);
        }
        assert!(owner.endpoint.failure().is_none(), "a bad key has ended the link");
        owner.writable.reclaim();
        owner.readable.assert_blank("a region that is only readable was written");
        accepted
    })
}

pub fn seeds() -> Vec<Vec<u8>> {
    let access = |step, len: Option<usize>| {
        [&[step, 0][..], &size(64), &size(0), &[0]].concat().into_iter().chain(len.into_iter().flat_map(size))
    };
    let seed = |region, steps: &[(u8, Option<usize>)]| {
        let key = [region, 0, RemoteKey::PACKED_LEN as u8].into_iter().chain([0; RemoteKey::PACKED_LEN]);
        key.chain(steps.iter().flat_map(|&(step, len)| access(step, len))).collect()
    };
    let reads = [(1, Some(8)), (1, Some(40 << 10))];
    let writes = [(0, Some(8)), (0, Some(40 << 10)), (2, None), (3, None)];
    vec![seed(0, &reads), seed(0, &writes), seed(1, &reads), seed(1, &writes), seed(2, &reads)]
}
