//! No task and no sleeper misses its wake-up. A lost one runs into the test's deadline.

mod common;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use common::{context_over, isolated, pair, progress_until};
use rstest::rstest;
use rucx_gtest::{Tl, network_tests};
use rucx_ucp::{ActiveSend, Endpoint, Status, Waiting, Worker};
use tokio::task::{LocalSet, spawn_local};

const LONG: usize = 1 << 20;

fn sleeper(transport: Tl) -> Worker {
    Worker::with_waiting(&context_over(transport), Waiting::Sleep).unwrap()
}

/// Runs `tasks` on tokio, which polls each only when it has been woken.
fn on_tokio<T>(worker: &Worker, tasks: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    LocalSet::new().block_on(&runtime, async {
        // The driver is a task of its own, or every wake-up in the set would poll it too.
        let driven = worker.clone();
        spawn_local(async move { driven.on_tokio(std::future::pending::<()>()).await.unwrap() });
        tasks.await
    })
}

/// An endpoint to a thread that sends each of `count` messages back, some after a pause.
fn echo(worker: &Worker, transport: Tl, count: u64) -> Endpoint {
    let (address, (tell, told)) = (worker.address(), mpsc::channel());
    thread::spawn(move || {
        let endpoint = sleeper(transport).connect(&address).unwrap();
        tell.send(endpoint.worker().address()).unwrap();
        let mut room = vec![0; LONG];
        for number in 0..count {
            let info = endpoint.worker().receive(rucx_ucp::Pattern::ANY, &mut room).unwrap();
            thread::sleep(Duration::from_micros(number % 7 * 40));
            endpoint.send(info.tag, &room[..info.len]).unwrap();
        }
        endpoint.worker().block_on(endpoint.failed());
    });
    worker.connect(&told.recv().unwrap()).unwrap()
}

async fn converse(endpoint: Endpoint, tag: u64, rounds: u64) {
    for round in 0..rounds {
        let message = vec![(tag + round) as u8; if round % 16 == 15 { LONG } else { 8 }];
        let receiving = endpoint.worker().start_receive(tag, vec![0; message.len()]);
        let (sent, message) = endpoint.start_send(tag, message).await;
        assert!(sent.is_ok() && receiving.await.1 == message);
    }
}

network_tests! {
    #[rstest]
    fn tokio_tasks_share_a_sleeping_worker(#[values(Tl::Shm, Tl::Tcp)] transport: Tl) {
        isolated(|| {
            let worker = sleeper(transport);
            let endpoint = echo(&worker, transport, 8 * 50);
            on_tokio(&worker, async {
                let tasks: Vec<_> = (0..8).map(|tag| spawn_local(converse(endpoint.clone(), tag, 50))).collect();
                for task in tasks {
                    task.await.unwrap();
                }
            });
            assert_eq!(endpoint.transport(), transport.name());
        });
    }

    #[rstest]
    fn block_on_runs_joined_futures(
        #[values(Tl::Shm, Tl::Tcp)] transport: Tl,
        #[values(Waiting::Poll, Waiting::Sleep)] waiting: Waiting,
    ) {
        isolated(|| {
            let worker = Worker::with_waiting(&context_over(transport), waiting).unwrap();
            let endpoint = echo(&worker, transport, 2 * 100);
            worker.block_on(async { tokio::join!(converse(endpoint.clone(), 0, 100), converse(endpoint, 1, 100)) });
        });
    }

    #[test]
    fn a_task_wakes_another_whose_message_it_has_taken_in() {
        isolated(|| {
            let worker = sleeper(Tl::Shm);
            let endpoint = worker.connect(&worker.address()).unwrap();
            let (receiving, inbox) = (worker.start_receive(1, vec![0; 8]), worker.inbox(1));
            on_tokio(&worker, async {
                let waiters = (spawn_local(receiving), spawn_local(async move { inbox.next().await.header }));
                spawn_local(async move {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                    endpoint.send_active(ActiveSend { id: 1, header: b"head", wants_reply: false }, &[]).unwrap();
                    endpoint.send_sync(1, b"8 bytes!").unwrap();
                    std::future::pending::<()>().await;
                });
                assert_eq!(waiters.0.await.unwrap().1, b"8 bytes!");
                assert_eq!(waiters.1.await.unwrap(), b"head");
            });
        });
    }

    #[test]
    fn a_task_that_makes_progress_leaves_the_alarm_armed() {
        isolated(|| {
            let worker = sleeper(Tl::Shm);
            let sender = sleeper(Tl::Shm).connect(&worker.address()).unwrap();
            sender.send(1, &[]).unwrap();
            worker.receive(1, &mut []).unwrap();
            let (meddler, pause) = (worker.clone(), || tokio::time::sleep(Duration::from_millis(100)));
            on_tokio(&worker, async {
                spawn_local(async move {
                    pause().await;
                    meddler.progress();
                    pause().await;
                    sender.send(1, b"late").unwrap();
                    std::future::pending::<()>().await;
                });
                assert_eq!(worker.start_receive(1, vec![0; 4]).await.1, b"late");
            });
        });
    }

    #[test]
    fn a_task_outlives_its_driver() {
        isolated(|| {
            let worker = sleeper(Tl::Shm);
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            LocalSet::new().block_on(&runtime, async {
                let waiter = spawn_local(worker.start_receive(1, vec![0; 4]));
                let second = worker.on_tokio(async {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    worker.on_tokio(async {}).await
                });
                assert_eq!(second.await.unwrap().unwrap_err().status, Status::BUSY);
                let sender = sleeper(Tl::Shm).connect(&worker.address()).unwrap();
                sender.send(1, b"late").unwrap();
                assert_eq!(waiter.await.unwrap().1, b"late");
            });
        });
    }

    #[rstest]
    fn an_idle_worker_sleeps_until_another_thread_wakes_it(#[values(false, true)] tokio: bool) {
        isolated(|| {
            let (worker, (tell, told), looks) = (sleeper(Tl::Shm), mpsc::channel(), Cell::new(0));
            let waker = worker.waker().unwrap();
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(200));
                tell.send(()).unwrap();
                waker.wake();
            });
            let waiting = worker.until(|| {
                looks.set(looks.get() + 1);
                told.try_recv().is_ok()
            });
            if tokio { on_tokio(&worker, waiting) } else { worker.block_on(waiting) }
            assert!(looks.get() < 20, "it looked {} times", looks.get());
        });
    }

    #[test]
    fn a_futures_waker_ends_the_sleep_of_block_on() {
        isolated(|| {
            let mut thread = None;
            let (tell, told) = mpsc::channel();
            sleeper(Tl::Shm).block_on(poll_fn(|context| {
                let (waker, tell) = (context.waker().clone(), tell.clone());
                thread.get_or_insert_with(|| {
                    thread::spawn(move || {
                        thread::sleep(Duration::from_millis(20));
                        tell.send(()).unwrap();
                        waker.wake();
                    })
                });
                told.try_recv().map_or(Poll::Pending, Poll::Ready)
            }));
        });
    }
}

#[test]
fn a_receive_that_is_cancelled_after_its_match_gives_the_message() {
    let (endpoint, receiver) = pair();
    let mut early = receiver.start_receive(1, vec![0; LONG]);
    assert!(Pin::new(&mut early).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    let (result, room) = receiver.block_on(early.cancel());
    assert_eq!(result.unwrap_err().status, Status::CANCELED);

    let _sending = endpoint.start_send(1, vec![7; LONG]);
    progress_until(&[endpoint.worker(), &receiver], || receiver.peek(1).is_some());
    let mut late = pin!(receiver.start_receive(1, room).cancel());
    // With no driver, a poll makes the progress.
    progress_until(&[endpoint.worker()], || {
        let polled = late.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        polled.map(|(result, room)| assert!(result.is_ok() && room == vec![7; LONG])).is_ready()
    });
}

#[test]
fn a_dropped_inbox_releases_its_senders_and_spares_a_later_handler() {
    let ((endpoint, receiver), calls) = (pair(), Rc::new(Cell::new(0)));
    let (workers, send) = ([endpoint.worker(), &receiver], ActiveSend { id: 1, ..ActiveSend::default() });
    let (inbox, sending) = (receiver.inbox(1), endpoint.start_send_active(send, vec![0; 4 * LONG]));
    endpoint.send(1, b"after").unwrap();
    progress_until(&workers, || receiver.peek(1).is_some() && !receiver.progress());
    assert!(!sending.is_done());

    let counter = Rc::clone(&calls);
    receiver.set_handler(1, move |_, _| counter.set(1));
    drop(inbox);
    endpoint.send_active(send, &[]).unwrap();
    progress_until(&workers, || sending.is_done() && calls.get() == 1);
}

#[test]
fn a_polling_worker_says_that_it_cannot_sleep() {
    assert!(pair().1.sleep().unwrap_err().message.contains("Waiting::Sleep"));
}
