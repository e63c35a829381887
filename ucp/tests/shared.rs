//! Several threads on one worker.

mod common;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use common::{context, context_over, isolated};
use rstest::rstest;
use rucx_gtest::{Tl, network_tests};
use rucx_ucp::shared::Worker;
use rucx_ucp::{Access, ActiveSend, Atomic, ClientOptions, Region, Status};

const THREADS: u8 = 4;
const ROUNDS: u8 = 20;

/// Runs `body` on each thread, and fails if one panics or hangs.
fn on_threads(count: u8, body: impl Fn(u8) + Send + Sync + 'static) {
    let (body, (done, results)) = (Arc::new(body), mpsc::channel());
    for index in 0..count {
        let (body, done) = (Arc::clone(&body), done.clone());
        thread::spawn(move || {
            body(index);
            done.send(())
        });
    }
    drop(done);
    (0..count).for_each(|_| results.recv_timeout(Duration::from_secs(8)).unwrap());
}

fn workers() -> [Worker; 2] {
    [(); 2].map(|()| Worker::new(&context()).unwrap())
}

#[test]
fn a_waiting_thread_lets_in_the_one_that_it_waits_for() {
    let [worker, _] = workers();
    on_threads(THREADS, move |index| {
        let endpoint = worker.connect(&worker.address()).unwrap();
        for round in 0..ROUNDS {
            let len = if round % 2 == 0 { 8 } else { 100_000 };
            let (tag, message) = (u64::from(index / 2), vec![round + index / 2; len]);
            if index % 2 == 0 {
                endpoint.clone().start_send_sync(tag, message).wait().0.unwrap();
            } else {
                let (result, room) = worker.start_receive(tag, vec![0; len]).wait();
                assert_eq!((result.unwrap().len, room), (len, message));
            }
        }
    });
}

#[test]
fn a_handler_answers_every_thread_through_its_own_worker() {
    let [client, server] = workers();
    server.set_handler(1, |_, message| {
        let (id, data) = (message.header[0].into(), message.payload.into_vec().unwrap());
        drop(message.reply.unwrap().start_send_active(ActiveSend { id, ..ActiveSend::default() }, data));
    });
    let endpoint = client.connect(&server.address()).unwrap();
    on_threads(THREADS, move |index| {
        let inbox = client.inbox(index.into());
        for round in 0..ROUNDS {
            let send = ActiveSend { id: 1, header: &[index], wants_reply: true };
            let sending = endpoint.start_send_active(send, vec![index, round]);
            let mut letter = None;
            client.progress_until(|| {
                server.progress();
                letter = inbox.try_next();
                letter.is_some()
            });
            assert_eq!(letter.unwrap().payload.into_vec().unwrap(), [index, round]);
            sending.wait().0.unwrap();
        }
    });
}

#[test]
fn threads_share_a_key() {
    let (context, total) = (context(), u64::from(THREADS) * u64::from(ROUNDS));
    let (worker, owner) = (Worker::new(&context).unwrap(), Worker::new(&context).unwrap());
    let region = Region::allocate(&context, 4096, Access::all()).unwrap();
    let key = worker.connect(&owner.address()).unwrap().unpack_key(&region.key()).unwrap();
    on_threads(THREADS, move |index| {
        for round in 0..ROUNDS {
            let offset = 8 + 2 * usize::from(index);
            key.start_put(offset, vec![index, round]).wait().0.unwrap();
            assert_eq!(key.start_get(offset, vec![9; 2]).wait().1, [index, round]);
            key.start_fetch(0, Atomic::Add(1_u64)).wait().unwrap();
        }
    });
    assert_eq!(region.atomic_u64(0).unwrap().load(SeqCst), total);
}

#[test]
fn one_thread_reads_the_stream_that_another_writes() {
    let [left, right] = workers();
    let ends = [left.connect(&right.address()).unwrap(), right.connect(&left.address()).unwrap()];
    on_threads(2, move |index| match index {
        0 => (0..ROUNDS).for_each(|round| ends[0].start_stream_send(vec![round]).wait().0.unwrap()),
        _ => assert!(ends[1].start_stream_receive_exact(vec![0; ROUNDS.into()]).wait().1.into_iter().eq(0..ROUNDS)),
    });
}

#[test]
fn another_thread_may_cancel_a_receive_and_free_its_worker() {
    let receiving = Worker::new(&context()).unwrap().start_receive(7, vec![0; 8]);
    let (result, _) = thread::spawn(|| receiving.cancel().wait()).join().unwrap();
    assert_eq!(result.unwrap_err().status, Status::CANCELED);
}

network_tests! {
    #[rstest]
    fn threads_accept_from_one_listener_while_others_connect(#[values(Tl::Shm, Tl::Tcp)] transport: Tl) {
        isolated(|| {
            let [server, client] = [(); 2].map(|()| Worker::new(&context_over(transport)).unwrap());
            let listener = server.listen("127.0.0.1:0".parse().unwrap()).unwrap();
            on_threads(2 * THREADS, move |index| {
                if index < THREADS {
                    let visitor = listener.wait();
                    let (id, from) = (visitor.id(), visitor.address());
                    let endpoint = server.accept(visitor).unwrap();
                    assert_eq!(endpoint.sockets(), Some((listener.address(), from)));
                    assert_eq!(endpoint.start_stream_receive_exact(vec![0]).wait().1, [id as u8]);
                    endpoint.start_stream_send(vec![id as u8; 100_000]).wait().0.unwrap();
                    server.progress_until(|| endpoint.failure().is_some());
                } else {
                    let options = ClientOptions { id: index.into(), from: None };
                    let endpoint = client.connect_to(listener.address(), options).unwrap();
                    endpoint.start_stream_send(vec![index]).wait().0.unwrap();
                    assert!(endpoint.start_stream_receive_exact(vec![0; 100_000]).wait().1 == [index; 100_000]);
                    assert_eq!(endpoint.transport(), transport.name());
                }
            });
        });
    }
}

/// Two tasks for each tag, so that every future waits for another that any thread may be running.
#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn tasks_on_a_threaded_executor_share_workers() {
    let [left, right] = workers();
    let region = Region::from_vec(vec![0; 64], Access::all()).unwrap();
    let endpoint = left.connect(&right.address()).unwrap();
    let key = Arc::new(endpoint.unpack_key(&region.key()).unwrap());
    let message = |index, round| vec![index + round; if round % 2 == 0 { 8 } else { 100_000 }];
    let (mut tasks, count) = (tokio::task::JoinSet::new(), 4 * THREADS);
    for index in 0..count {
        let (endpoint, key, right) = (endpoint.clone(), Arc::clone(&key), right.clone());
        tasks.spawn(async move {
            for round in 0..ROUNDS {
                key.start_put(8 + usize::from(index), vec![round]).await.0.unwrap();
                assert_eq!(key.start_get(8 + usize::from(index), vec![99]).await.1, [round]);
                key.start_fetch(0, Atomic::Add(1_u64)).await.unwrap();
                endpoint.start_send_sync(index.into(), message(index, round)).await.0.unwrap();
            }
            endpoint.start_flush().await.unwrap();
        });
        tasks.spawn(async move {
            for round in 0..ROUNDS {
                let (result, room) = right.start_receive(u64::from(index), vec![0; 100_000]).await;
                assert!(room[..result.unwrap().len] == message(index, round));
            }
        });
    }
    tokio::time::timeout(Duration::from_secs(20), tasks.join_all()).await.unwrap();
    assert_eq!(region.atomic_u64(0).unwrap().load(SeqCst), u64::from(count) * u64::from(ROUNDS));
}
