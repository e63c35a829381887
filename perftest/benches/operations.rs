//! The cost of each operation through the Rust API: borrowing its buffer, owning it, and awaited. One thread plays
//! both sides, so this is the library's work without the wait for another core.

// `criterion_group!` makes a public function.
#![allow(missing_docs)]

use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;
use std::time::Instant;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, criterion_group, criterion_main};
use rucx_ucp::{Access, ActiveSend, Atomic, Context, Endpoint, Region, Settings, Worker};

const TAG: u64 = 7;
const DATA: &[u8] = &[1; 8];

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn time<T>(group: &mut Group, name: &str, mut operation: impl FnMut() -> T) {
    group.bench_function(name, |bencher| bencher.iter(&mut operation));
}

fn time_async<T>(group: &mut Group, name: &str, worker: &Worker, mut operation: impl AsyncFnMut() -> T) {
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|count| {
            worker.block_on(async {
                let start = Instant::now();
                for _ in 0..count {
                    black_box(operation().await);
                }
                start.elapsed()
            })
        });
    });
}

/// Puts an operation's buffer back in its `place`, and gives its result.
fn keep<T>(place: &mut Vec<u8>, (result, buffer): (rucx_ucp::Result<T>, Vec<u8>)) -> T {
    *place = buffer;
    result.unwrap()
}

fn tagged(group: &mut Group, endpoint: &Endpoint, receiver: &Worker) {
    let mut room = vec![0; 8];
    time(group, "tag/borrowed", || endpoint.send(TAG, DATA).and_then(|()| receiver.receive(TAG, &mut room)).unwrap());
    time(group, "tag/owned", || {
        endpoint.start_send(TAG, DATA).wait().0.unwrap();
        let outcome = receiver.start_receive(TAG, std::mem::take(&mut room)).wait();
        keep(&mut room, outcome)
    });
    time_async(group, "tag/async", receiver, async || {
        endpoint.start_send(TAG, DATA).await.0.unwrap();
        let outcome = receiver.start_receive(TAG, std::mem::take(&mut room)).await;
        keep(&mut room, outcome)
    });
    for (name, size) in [("tag_sync", 8), ("tag", 1 << 10), ("tag", 1 << 16), ("tag", 1 << 20)] {
        let (mut message, mut room) = (vec![1; size], vec![0; size]);
        let start = if name == "tag" { Endpoint::start_send } else { Endpoint::start_send_sync };
        time(group, &format!("{name}/{size}"), || {
            let receiving = receiver.start_receive(TAG, std::mem::take(&mut room));
            let sending = start(endpoint, TAG, std::mem::take(&mut message));
            receiver.progress_until(|| {
                if !sending.is_done() {
                    endpoint.worker().progress();
                }
                sending.is_done() && receiving.is_done()
            });
            (keep(&mut message, sending.wait()), keep(&mut room, receiving.wait()))
        });
    }
}

fn active(group: &mut Group, endpoint: &Endpoint, receiver: &Worker) {
    let (send, arrived) = (ActiveSend::default(), Rc::new(Cell::new(false)));
    let theirs = Rc::clone(&arrived);
    receiver.set_handler(0, move |_, _| theirs.set(true));
    time(group, "am/borrowed", || {
        endpoint.send_active(send, DATA).unwrap();
        receiver.progress_until(|| arrived.take());
    });
    let inbox = receiver.inbox(0);
    time(group, "am/inbox", || endpoint.send_active(send, DATA).map(|()| inbox.wait()).unwrap());
    time_async(group, "am/async", receiver, async || {
        endpoint.start_send_active(send, DATA).await.0.unwrap();
        inbox.next().await
    });
}

fn stream(group: &mut Group, writer: &Endpoint, reader: &Endpoint) {
    let mut room = vec![0; 8];
    time(group, "stream/borrowed", || {
        writer.stream_send(DATA).and_then(|()| reader.stream_receive(&mut room)).unwrap()
    });
    time_async(group, "stream/async", reader.worker(), async || {
        writer.start_stream_send(DATA).await.0.unwrap();
        let outcome = reader.start_stream_receive(std::mem::take(&mut room)).await;
        keep(&mut room, outcome)
    });
}

fn one_sided(group: &mut Group, endpoint: &Endpoint, region: &Region) {
    let (key, worker, mut room) = (endpoint.unpack_key(&region.key()).unwrap(), endpoint.worker(), vec![0; 8]);
    time(group, "put/borrowed", || key.put(0, DATA).unwrap());
    time_async(group, "put/async", worker, async || key.start_put(0, DATA).await.0.unwrap());
    time(group, "get/borrowed", || key.get(0, &mut room).unwrap());
    time_async(group, "get/async", worker, async || {
        let outcome = key.start_get(0, std::mem::take(&mut room)).await;
        keep(&mut room, outcome)
    });
    time(group, "add/posted", || key.post(0, Atomic::Add(1_u64)).unwrap());
    let compare_and_swap = Atomic::CompareAndSwap { expected: 1_u64, new: 1 };
    for (name, atomic) in [("fadd", Atomic::Add(1)), ("swap", Atomic::Swap(1)), ("cswap", compare_and_swap)] {
        time(group, &format!("{name}/borrowed"), || key.fetch(0, atomic).unwrap());
        time_async(group, &format!("{name}/async"), worker, async || key.start_fetch(0, atomic).await.unwrap());
    }
    time(group, "flush/borrowed", || endpoint.flush().unwrap());
    time_async(group, "flush/async", worker, async || endpoint.start_flush().await.unwrap());
}

fn operations(criterion: &mut Criterion) {
    let mut settings = Settings::default();
    settings.set("TLS", "sm,self").unwrap();
    let context = Context::new(settings).unwrap();
    let [sender, other] = [(); 2].map(|()| Worker::new(&context).unwrap());
    let region = Region::allocate(&context, 4096, Access::all()).unwrap();

    for (transport, receiver) in [("self", &sender), ("shm", &other)] {
        let endpoint = sender.connect(&receiver.address()).unwrap();
        let partner = if transport == "self" { endpoint.clone() } else { receiver.connect(&sender.address()).unwrap() };
        let mut group = criterion.benchmark_group(transport);
        tagged(&mut group, &endpoint, receiver);
        active(&mut group, &endpoint, receiver);
        stream(&mut group, &endpoint, &partner);
        one_sided(&mut group, &endpoint, &region);
        assert_eq!(endpoint.transport(), transport);
    }
}

criterion_group!(benches, operations);
criterion_main!(benches);
