//! Whatever a user drops, forgets or panics in, buffers and workers live as long as they are needed, and no longer.

mod common;

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;
use std::{mem, thread};

use common::{context, pair, progress_until};
use rstest::rstest;
use rucx_ucp::{ActiveSend, Client, ReceiveBuffer, Region, Status, Worker, WorkerWaker};

/// What the manual says may go to other threads.
const _: () = {
    const fn may_be_sent<T: Send>() {}
    may_be_sent::<(Client, Region, &Region, WorkerWaker, &WorkerWaker)>();
};

/// Long enough to wait at the sender for its receive.
const LONG: usize = 4 << 20;
const PING: ActiveSend<'_> = ActiveSend { id: 1, header: b"ping", wants_reply: true };

fn message(len: usize) -> Rc<[u8]> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

/// Room that hands over its contents when it is freed.
struct Watched(Vec<u8>, mpsc::Sender<Vec<u8>>);

// SAFETY: as for the vector.
unsafe impl ReceiveBuffer for Watched {
    fn room(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        _ = self.1.send(mem::take(&mut self.0));
    }
}

#[test]
fn a_dropped_send_goes_on_and_frees_its_buffer_afterwards() {
    let ((endpoint, receiver), data) = (pair(), message(LONG));
    let sender = endpoint.worker().clone();
    drop(endpoint.start_send(1, Rc::clone(&data)));
    drop(endpoint);
    progress_until(&[&sender, &receiver], || receiver.peek(1).is_some());
    assert_eq!(Rc::strong_count(&data), 2);

    let receiving = receiver.start_receive(1, vec![0; LONG]);
    progress_until(&[&sender, &receiver], || receiving.is_done() && Rc::strong_count(&data) == 1);
    assert!(receiving.wait().1 == *data);
}

#[test]
fn the_last_handle_frees_the_worker_and_its_detached_buffers() {
    let ((endpoint, _receiver), data) = (pair(), message(LONG));
    endpoint.worker().set_handler(1, |_, _| {});
    let sending = endpoint.start_send(1, Rc::clone(&data));
    drop(endpoint);
    assert_eq!(Rc::strong_count(&data), 2);
    drop(sending);
    assert_eq!(Rc::strong_count(&data), 1);
}

#[test]
fn a_forgotten_send_keeps_its_buffer_and_its_worker() {
    let ((endpoint, receiver), data) = (pair(), message(LONG));
    mem::forget(endpoint.start_send(1, data.to_vec()));
    drop(endpoint);
    let receiving = receiver.start_receive(1, vec![0; LONG]);
    progress_until(&[&receiver], || receiving.is_done());
    assert!(receiving.wait().1 == *data);
}

#[test]
fn a_dropped_receive_that_has_matched_keeps_its_buffer_to_the_end() {
    let ((endpoint, receiver), data, (on_free, freed)) = (pair(), message(LONG), mpsc::channel());
    let _sending = endpoint.start_send(1, Rc::clone(&data));
    progress_until(&[endpoint.worker(), &receiver], || receiver.peek(1).is_some());
    drop(receiver.start_receive(1, Watched(vec![0; LONG], on_free)));
    progress_until(&[endpoint.worker(), &receiver], || freed.try_recv().map(|room| assert!(room == *data)).is_ok());
}

#[test]
fn cancelling_loses_no_message() {
    let ((endpoint, receiver), data) = (pair(), message(LONG));
    drop(receiver.start_receive(1, vec![0; LONG]));
    let (result, room) = receiver.start_receive(1, vec![0; LONG]).cancel().wait();
    assert_eq!(result.unwrap_err().status, Status::CANCELED);

    let _sending = endpoint.start_send(1, Rc::clone(&data));
    progress_until(&[endpoint.worker(), &receiver], || receiver.peek(1).is_some());
    let (result, room) = receiver.start_receive(1, room).cancel().wait();
    assert!(result.unwrap().len == LONG && room == *data);
}

#[test]
fn a_handlers_panic_withdraws_a_blocking_receive() {
    let (endpoint, receiver) = pair();
    receiver.set_handler(1, |_, _| panic!("as the test intends"));
    endpoint.send_active(PING, &[]).unwrap();
    let mut room = [0; 4];
    assert!(catch_unwind(AssertUnwindSafe(|| receiver.receive(1, &mut room))).is_err());

    endpoint.send(1, b"late").unwrap();
    progress_until(&[&receiver], || receiver.peek(1).is_some());
    assert_eq!(room, [0; 4]);
}

#[test]
fn handlers_panics_wait_for_a_blocking_send() {
    let worker = Worker::new(&context()).unwrap();
    let (address, (tell_address, told_address), (on_panic, panics)) =
        (worker.address(), mpsc::channel(), mpsc::channel());
    worker.set_handler(1, move |_, _| {
        on_panic.send(()).unwrap();
        panic!("as the test intends")
    });
    let peer = thread::spawn(move || {
        let endpoint = Worker::new(&context()).unwrap().connect(&address).unwrap();
        tell_address.send(endpoint.worker().address()).unwrap();
        // The second handler runs only if the send is still making progress after the first.
        for _ in 0..2 {
            endpoint.send_active(PING, &[]).unwrap();
            panics.recv_timeout(Duration::from_secs(60)).unwrap();
        }
        endpoint.worker().start_receive(1, vec![0; LONG]).wait().1
    });

    let (endpoint, mut data) = (worker.connect(&told_address.recv().unwrap()).unwrap(), vec![7; LONG]);
    assert!(catch_unwind(AssertUnwindSafe(|| endpoint.send(1, &data))).is_err());
    data.fill(0);
    assert!(peer.join().unwrap() == vec![7; LONG]);
}

#[test]
fn a_dropped_payload_releases_its_sender() {
    let (endpoint, receiver) = pair();
    receiver.set_handler(1, |_, message| assert_eq!(message.payload.size(), LONG));
    for sending in [endpoint.start_send(1, message(LONG)), endpoint.start_send_active(PING, message(LONG))] {
        progress_until(&[endpoint.worker(), &receiver], || receiver.probe(1).is_none() && sending.is_done());
        sending.wait().0.unwrap();
    }
}

#[rstest]
fn a_handler_may_keep_its_message(#[values(8, LONG)] len: usize, #[values(false, true)] has_own_endpoint: bool) {
    let ((endpoint, receiver), kept) = (pair(), Rc::new(RefCell::new(None)));
    let workers = [endpoint.worker(), &receiver];
    let own_endpoint = has_own_endpoint.then(|| receiver.connect(&endpoint.worker().address()).unwrap());
    let keeper = Rc::clone(&kept);
    receiver.set_handler(1, move |_, message| {
        keeper.replace(Some((message.header.to_vec(), message.payload, message.reply.unwrap())));
    });
    drop(endpoint.start_send_active(PING, message(len)));
    progress_until(&workers, || kept.borrow().is_some());
    let (header, payload, reply) = kept.take().unwrap();
    drop(own_endpoint);

    let receiving = payload.start_receive(vec![0; len]);
    progress_until(&workers, || receiving.is_done());
    assert!(receiving.wait().1 == *message(len));
    reply.send(2, &header).unwrap();
    assert_eq!(endpoint.worker().start_receive(2, vec![0; 4]).wait().1, b"ping");

    // A closed endpoint would be forgotten with its peer.
    drop(endpoint);
    progress_until(&[&receiver], || reply.failure().is_some());
}

#[test]
fn a_removed_handler_is_freed() {
    let (worker, captured) = (Worker::new(&context()).unwrap(), Rc::new(Cell::new(0)));
    let counter = Rc::clone(&captured);
    worker.set_handler(1, move |worker, _| {
        worker.remove_handler(1);
        counter.set(counter.get() + 1);
    });
    worker.connect(&worker.address()).unwrap().send_active(PING, &[]).unwrap();
    progress_until(&[&worker], || Rc::strong_count(&captured) == 1);
    assert_eq!(captured.get(), 1);
}

#[test]
fn errors_name_their_cause_and_give_the_buffer_back() {
    let (endpoint, receiver) = pair();
    endpoint.send(1, &[1; 100]).unwrap();
    let (result, room) = receiver.start_receive(1, vec![9; 10]).wait();
    let error = result.unwrap_err();
    assert!(error.status == Status::MESSAGE_TRUNCATED && error.message.contains("100 bytes"), "{error}");
    assert_eq!(room, [9; 10]);

    let long_header = ActiveSend { header: &message(ActiveSend::MAX_HEADER + 1), ..PING };
    assert_eq!(endpoint.start_send_active(long_header, "data").wait().0.unwrap_err().status, Status::INVALID_PARAM);

    let (sending, name) = (endpoint.start_send_sync(1, "unheard"), format!("{receiver:?}"));
    drop(receiver);
    let (result, text) = sending.wait();
    let error = result.unwrap_err();
    assert!(error.message.contains(&name["Worker(".len()..name.len() - 1]), "{error} does not name {name}");
    assert_eq!((text, endpoint.failure()), ("unheard", Some(error)));
    assert!(endpoint.close().is_err());
}
