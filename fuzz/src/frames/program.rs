//! The worker's program. It makes only correct calls, and checks what becomes of them.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use rucx_ucp::Status;
use rucx_ucp::raw::{
    Access, ActiveMessage, ActivePayload, ActiveSend, Address, Atomic, AtomicOp, Callback, Completion, Endpoint, Iov,
    Memory, Pattern, Protocol, RemoteKey, Request, SendMode, Sink, Source, Width, Worker,
};

use super::value::{REGION_LEN, Regions};
use crate::guarded::Guarded;
use crate::input::Input;
use crate::support::{self, wait_until};

const MAX_OPERATIONS: usize = 48;
const ANY: Pattern = Pattern { tag: 0, mask: 0 };

/// Each is followed by a tag or a like choice, a size, and [options](option).
pub mod call {
    pub const RECEIVE: u8 = 0;
    pub const PROBE: u8 = 1;
    pub const FETCH: u8 = 2;
    pub const STREAM_RECEIVE: u8 = 3;
    pub const GET: u8 = 4;
    pub const ATOMIC: u8 = 5;
    pub const SEND: u8 = 6;
    pub const ACTIVE: u8 = 7;
    pub const STREAM_SEND: u8 = 8;
    pub const PUT: u8 = 9;
    pub const FLUSH: u8 = 10;
    pub const CLOSE: u8 = 11;
    pub const ABORT: u8 = 12;
    pub const CANCEL: u8 = 13;
    pub const STREAM_TAKE: u8 = 14;
    pub const ARM: u8 = 15;
}

pub mod option {
    pub const SECOND_ENDPOINT: u8 = 1;
    pub const IN_PIECES: u8 = 2;
    pub const CALLBACK: u8 = 4;
    /// The call's other form: any tag, a synchronous send, a reply, a withdrawal, the whole worker.
    pub const VARIANT: u8 = 8;
}

struct Operation {
    request: Request,
    buffer: Guarded,
    call: u8,
    result: Option<Status>,
    /// How often its callback has yet to run.
    callbacks: Box<Cell<i32>>,
}

pub struct Program<'a> {
    worker: &'a Worker,
    /// Stays open until the link has ended.
    witness: Rc<Endpoint>,
    endpoints: [Option<Rc<Endpoint>>; 2],
    operations: Vec<Operation>,
    /// By the handler for id 0.
    kept: Rc<RefCell<Vec<ActivePayload>>>,
    /// The first is writable.
    memory: [(Memory, Guarded); 2],
    regions: Regions,
    /// To the peer it is just a number.
    key: RemoteKey,
}

/// # Safety
/// The first datum points to a live counter.
unsafe fn count_callback(completion: &Completion) {
    // SAFETY: the caller's promise.
    unsafe { &*completion.data[0].cast::<Cell<i32>>() }.update(|left| left - 1);
}

impl<'a> Program<'a> {
    /// The worker does not move. The peer dials, so the endpoints never do.
    pub fn new(worker: &'a Worker, peer: &Address) -> Self {
        let kept = Rc::<RefCell<Vec<_>>>::default();
        let theirs = Rc::clone(&kept);
        let handler = move |_: &Worker, message: ActiveMessage<'_>| {
            if let Some(reply) = message.reply {
                reply.send_active_short(&active(message.header, false, Protocol::BySize), &[]);
            }
            theirs.borrow_mut().push(message.payload.keep());
        };
        // SAFETY: all of these are dropped before the worker, and each region before its buffer.
        let ([first, second, witness], memory) = unsafe {
            worker.set_active_handler(0, Some(Rc::new(handler)));
            let map = |access| {
                let buffer = Guarded::new(REGION_LEN);
                (Memory::map(buffer.inside().as_ptr().cast(), REGION_LEN, access).unwrap(), buffer)
            };
            ([(); 3].map(|()| support::endpoint(worker, peer)), [Access::all(), Access::READ].map(map))
        };
        let keys = memory.each_ref().map(|(memory, _)| RemoteKey::unpack(&witness, &memory.pack()).unwrap());
        let regions = keys.each_ref().map(|key| (key.extent().0, key.id()));
        let [key, _] = keys;
        Self {
            worker,
            witness,
            endpoints: [first, second].map(Some),
            operations: Vec::new(),
            kept,
            memory,
            regions,
            key,
        }
    }

    pub fn regions(&self) -> &Regions {
        &self.regions
    }

    pub fn act(&mut self, input: &mut Input<'_>) {
        let (call, choice, len, options) = (input.byte() % (call::ARM + 1), input.byte(), input.size(), input.byte());
        let endpoint = &mut self.endpoints[usize::from(options & option::SECOND_ENDPOINT)];
        match call {
            call::ABORT => _ = endpoint.take().map(Endpoint::abort),
            call::STREAM_TAKE => _ = self.worker.next_readable().map(|endpoint| endpoint.stream_take()),
            call::ARM => _ = self.worker.arm(),
            call::CANCEL => {
                let chosen = self.operations.get(usize::from(choice)).filter(|operation| operation.result.is_none());
                let cancel = if options & option::VARIANT != 0 { Worker::withdraw } else { Worker::cancel };
                chosen.inspect(|operation| cancel(self.worker, operation.request));
            }
            _ if self.operations.len() < MAX_OPERATIONS => self.start(call, choice, len, options),
            _ => {}
        }
    }

    fn start(&mut self, call: u8, choice: u8, len: usize, options: u8) {
        let width = if choice & 1 == 0 { Width::Wide } else { Width::Narrow };
        let buffer = Guarded::new(if call == call::ATOMIC { width as usize } else { len });
        let callbacks = Box::new(Cell::new(i32::from(options & option::CALLBACK != 0)));
        // SAFETY: the worker does not move, and the operation keeps its buffer and its counter until it has ended.
        let (request, status) = unsafe {
            let request = self.worker.new_request().unwrap();
            if callbacks.get() > 0 {
                let data = [ptr::from_ref(&*callbacks).cast_mut().cast(), ptr::null_mut()];
                request.set_callback(Callback { call: count_callback, data });
            }
            (request, self.post(call, choice, options, buffer.inside(), request).unwrap_or(Status::NO_ELEM))
        };
        let result = Some(status).filter(|&status| status != Status::IN_PROGRESS);
        let mut operation = Operation { request, buffer, call, result, callbacks };
        if result.is_some() {
            operation.callbacks.set(0);
            operation.take_buffer_back();
        }
        self.operations.push(operation);
    }

    /// Gives `None` if there is nothing to make the call on.
    ///
    /// # Safety
    /// `bytes` are left to the library until the request has completed. For an atomic they are one word.
    unsafe fn post(
        &mut self,
        call: u8,
        choice: u8,
        options: u8,
        bytes: NonNull<[u8]>,
        request: Request,
    ) -> Option<Status> {
        let (worker, key, variant) = (self.worker, &self.key, options & option::VARIANT != 0);
        let slot = &mut self.endpoints[usize::from(options & option::SECOND_ENDPOINT)];
        let (endpoint, address) = (slot.as_deref(), self.regions[0].0);
        let pattern = if variant { ANY } else { Pattern { tag: choice.into(), mask: u64::MAX } };
        // SAFETY: the caller's promise, and the two runs make up `bytes`.
        Some(unsafe {
            let cut = if options & option::IN_PIECES != 0 { bytes.len() / 2 } else { 0 };
            let runs = [(0, cut), (cut, bytes.len() - cut)];
            let runs = runs.map(|(at, len)| NonNull::slice_from_raw_parts(bytes.cast::<u8>().add(at), len));
            let pieces = || Iov::new(runs.into_iter()).unwrap();
            let sink = || if cut > 0 { pieces().into_sink() } else { Sink::Bytes(bytes) };
            let source = || if cut > 0 { pieces().into_source() } else { Source::Bytes(bytes) };
            match call {
                call::RECEIVE => worker.receive(pattern, sink(), request),
                call::PROBE => worker.receive_message(worker.probe(pattern)?, sink(), request),
                call::FETCH => match self.kept.borrow_mut().pop()? {
                    ActivePayload::Offered(offered) if variant => {
                        worker.decline(offered, Status::OK);
                        Status::OK
                    }
                    payload => worker.fetch(payload, sink(), request),
                },
                call::STREAM_RECEIVE => endpoint?.stream_receive(sink(), usize::from(choice) + 1, request),
                call::GET => endpoint?.get(sink(), address, key, request),
                call::ATOMIC => {
                    let width = if bytes.len() == Width::Wide as usize { Width::Wide } else { Width::Narrow };
                    let atomic = Atomic { op: AtomicOp::Add, width, operand: 1, expected: 0 };
                    endpoint?.atomic(atomic, address, key, (!variant).then_some((bytes.cast(), request)))
                }
                call::SEND => {
                    let mode = if variant { SendMode::Synchronous } else { SendMode::Standard };
                    endpoint?.send(choice.into(), source(), mode, request)
                }
                call::ACTIVE => {
                    let protocol = [Protocol::BySize, Protocol::Eager, Protocol::Rendezvous][usize::from(choice % 3)];
                    let header = vec![0; usize::from(choice / 3) * 100];
                    endpoint?.send_active(&active(&header, variant, protocol), source(), request)
                }
                call::STREAM_SEND => endpoint?.stream_send(source(), request),
                call::PUT => endpoint?.put(source(), address, key, variant, request),
                call::FLUSH if variant => worker.flush(request),
                call::FLUSH => endpoint?.flush(request),
                call::CLOSE => slot.take()?.close(request),
                _ => unreachable!("that call has no request"),
            }
        })
    }

    /// Takes back the buffers of the operations that have ended. Returns whether all have.
    pub fn collect(&mut self) -> bool {
        for operation in self.operations.iter_mut().filter(|operation| operation.result.is_none()) {
            operation.result = Some(operation.request.status()).filter(|&status| status != Status::IN_PROGRESS);
            if operation.result.is_some() {
                operation.take_buffer_back();
            }
        }
        self.operations.iter().all(|operation| operation.result.is_some())
    }

    pub fn all_went_well(&mut self) -> bool {
        self.collect();
        log::debug!("{:?}", self.operations.iter().map(|operation| operation.result).collect::<Vec<_>>());
        self.witness.failure().is_none() && self.operations.iter().all(|operation| operation.result == Some(Status::OK))
    }

    /// For when the peers have gone. Returns how much memory its buffers have taken.
    pub fn finish(mut self) -> usize {
        let worker = self.worker;
        wait_until(worker, "the peer's end was noticed", || self.witness.failure().is_some());
        // A receive that has not matched names no peer, so it would stay.
        let posted = self.operations.iter().filter(|it| it.call == call::RECEIVE && it.result.is_none());
        posted.for_each(|operation| worker.cancel(operation.request));
        wait_until(worker, "every request ended", || self.collect());

        // What is left must be receivable, also once the link has been forgotten.
        self.endpoints.iter_mut().filter_map(Option::take).for_each(|endpoint| _ = endpoint.abort());
        Rc::clone(&self.witness).abort();
        worker.progress();
        for _ in 0..MAX_OPERATIONS {
            match worker.peek(ANY) {
                Some(info) => self.start(call::PROBE, 0, info.len.min(4096), option::VARIANT),
                None if !self.kept.borrow().is_empty() => self.start(call::FETCH, 0, 4096, 0),
                None => break,
            }
        }
        wait_until(worker, "every receive of a dead peer's message ended", || self.collect());

        let [(first, mut writable), (second, readable)] = self.memory;
        drop((first, second));
        writable.reclaim();
        readable.assert_blank("a region that is only readable was written");
        for operation in &self.operations {
            assert_eq!(operation.callbacks.get(), 0, "a callback did not run exactly once");
            operation.buffer.assert_blank("a buffer was written after its request had ended");
        }
        self.operations.iter().map(|operation| 2 * operation.buffer.inside().len()).sum()
    }
}

impl Operation {
    fn take_buffer_back(&mut self) {
        if self.call < call::SEND {
            self.buffer.reclaim();
        }
        self.buffer.assert_blank("the buffer of a send was written");
    }
}

fn active(header: &[u8], wants_reply: bool, protocol: Protocol) -> ActiveSend<'_> {
    ActiveSend { id: 0, header, wants_reply, protocol, immediate: false }
}
