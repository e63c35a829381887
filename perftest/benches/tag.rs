//! The cost of one tagged message through the Rust API. One thread plays both sides, so this is the library's work
//! without the wait for another core.

// `criterion_group!` makes a public function.
#![allow(missing_docs)]

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rucx_ucp::{Context, Settings, Worker};

const TAG: u64 = 7;

fn tag(criterion: &mut Criterion) {
    let mut settings = Settings::default();
    settings.set("TLS", "sm,self").unwrap();
    let context = Context::new(settings).unwrap();
    let [sender, other] = [(); 2].map(|()| Worker::new(&context).unwrap());

    for (transport, receiver) in [("self", &sender), ("shm", &other)] {
        let endpoint = sender.connect(&receiver.address()).unwrap();
        let mut group = criterion.benchmark_group(transport);
        group.throughput(Throughput::Bytes(8)).bench_function("borrowed/8", |bencher| {
            let mut room = [0; 8];
            bencher.iter(|| {
                endpoint.send(TAG, &[1; 8]).unwrap();
                receiver.receive(TAG, &mut room).unwrap()
            });
        });
        for size in [8, 1 << 10, 1 << 16, 1 << 20] {
            let mut buffers = Some((vec![1; size], vec![0; size]));
            group.throughput(Throughput::Bytes(size as u64));
            group.bench_function(BenchmarkId::new("owned", size), |bencher| {
                bencher.iter(|| {
                    let (message, room) = buffers.take().unwrap();
                    let receiving = receiver.start_receive(TAG, room);
                    let sending = endpoint.start_send(TAG, message);
                    receiver.progress_until(|| {
                        if !sending.is_done() {
                            sender.progress();
                        }
                        sending.is_done() && receiving.is_done()
                    });
                    let ((sent, message), (received, room)) = (sending.wait(), receiving.wait());
                    buffers = Some((message, room));
                    sent.and(received).unwrap()
                });
            });
        }
        assert_eq!(endpoint.transport(), transport);
    }
}

criterion_group!(benches, tag);
criterion_main!(benches);
