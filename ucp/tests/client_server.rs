//! Listeners, clients and their streams.

mod common;

use std::thread;

use common::{context_over, isolated, progress_until};
use rstest::rstest;
use rucx_gtest::{Tl, network_tests};
use rucx_ucp::{ClientOptions, Context, Endpoint, Status, Waiting, Worker};

const ANY_PORT: &str = "127.0.0.1:0";

network_tests! {
    #[rstest]
    fn a_client_is_known_by_id_and_address_and_its_stream_ends(#[values(Tl::Shm, Tl::Tcp)] transport: Tl) {
        isolated(|| {
            let context = context_over(transport);
            let worker = Worker::with_waiting(&context, Waiting::Sleep).unwrap();
            let listener = worker.listen(ANY_PORT.parse().unwrap()).unwrap();
            let (server, from) = (listener.address(), "127.0.0.2:4000".parse().unwrap());
            let data: Vec<u8> = (0..3 << 20).map(|at| (at % 251) as u8).collect();
            thread::scope(|scope| {
                scope.spawn(|| {
                    let worker = Worker::with_waiting(&context, Waiting::Sleep).unwrap();
                    let endpoint = worker.connect_to(server, ClientOptions { id: 42, from: Some(from) }).unwrap();
                    endpoint.stream_send(&data).unwrap();
                    endpoint.stream_receive_exact(&mut [0; 2]).unwrap();
                    assert_eq!(endpoint.transport(), transport.name());
                    endpoint.close().unwrap();
                });
                let client = listener.wait();
                assert_eq!((client.id(), client.address()), (42, from));
                let endpoint = client.accept(&worker).unwrap();
                assert_eq!(endpoint.sockets(), Some((server, from)));

                let mut got = vec![0; 10];
                let len = endpoint.stream_receive(&mut got).unwrap();
                got.truncate(len);
                worker.block_on(async {
                    got.extend(endpoint.stream_take().await.unwrap());
                    let (len, some) = endpoint.start_stream_receive(vec![0; 1000]).await;
                    got.extend(&some[..len.unwrap()]);
                    got.extend(endpoint.start_stream_receive_exact(vec![0; data.len() - got.len()]).await.1);
                    endpoint.start_stream_send("ok").await.0.unwrap();
                    assert_eq!(endpoint.stream_take().await.unwrap_err(), endpoint.failed().await);
                });
                assert!(got == data);
            });
        });
    }

    #[test]
    fn a_rejected_client_is_told_and_a_dropped_listener_frees_its_port() {
        isolated(|| {
            let [server, client] = [(); 2].map(|()| Worker::new(&context_over(Tl::Tcp)).unwrap());
            let listener = server.listen(ANY_PORT.parse().unwrap()).unwrap();
            let address = listener.address();
            let endpoint = client.connect_to(address, ClientOptions::default()).unwrap();
            progress_until(&[&server, &client], || listener.try_next().map(|client| client.reject()).is_some());
            assert_eq!(client.block_on(endpoint.failed()).status, Status::REJECTED);

            assert!(server.listen(address).is_err());
            drop(listener);
            assert_eq!(server.listen(address).unwrap().address(), address);
        });
    }
}

fn partners(context: &Context) -> (Endpoint, Endpoint) {
    let [server, client] = [(); 2].map(|()| Worker::new(context).unwrap());
    let listener = server.listen(ANY_PORT.parse().unwrap()).unwrap();
    let ours = client.connect_to(listener.address(), ClientOptions::default()).unwrap();
    let theirs = listener.wait().accept(&server).unwrap();
    progress_until(&[&server, &client], || ours.sockets().is_some());
    (ours, theirs)
}

network_tests! {
    #[test]
    fn a_flush_fails_with_the_send_that_it_waits_for() {
        isolated(|| {
            let (ours, theirs) = partners(&context_over(Tl::Shm));
            let server = theirs.worker().clone();
            let (sending, flushing) = (ours.start_stream_send(vec![1; 200 << 20]), ours.start_flush());
            drop(theirs);
            progress_until(&[&server, ours.worker()], || sending.is_done() && flushing.is_done());
            assert!(sending.wait().0.is_err());
            assert!(flushing.wait().is_err(), "the flush succeeded");
        });
    }
}
