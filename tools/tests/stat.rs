//! `rucx stat`, on workers of the test's own process that make no progress meanwhile.

#[path = "../../ucp/tests/common/mod.rs"]
mod common;

use std::cell::Cell;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::rc::Rc;
use std::time::Duration;

use common::{context_over, isolated};
use rstest::rstest;
use rucx_gtest::{Tl, network_tests};
use rucx_ucp::snapshot::{MAX_LISTED, SOCKET_PREFIX};
use rucx_ucp::{Context, Pattern, Reach, Worker, raw};
use rustix::net::{AddressFamily, RecvFlags, SocketAddrUnix, SocketType};
use rustix::process::{Resource, Rlimit, Uid, setrlimit};
use serde_json::{Value, json};

const NOBODY: u32 = 65534;

fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rucx"));
    command.arg("stat").args(arguments);
    command
}

fn our_pid() -> String {
    std::process::id().to_string()
}

fn stat(arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = command(arguments).arg(our_pid()).output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn report() -> Value {
    serde_json::from_str(&stat(&["--json"])).unwrap()
}

#[track_caller]
fn expect_refusal(command: &mut Command, reason: &str) {
    let Output { status, stderr, .. } = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr);
    assert!(status.code() == Some(1) && stderr.contains(reason), "{status}: {stderr}");
}

fn raw_worker(context: &Context) -> raw::Worker {
    let options = raw::Options { threads: raw::Threads::OneAtATime, may_sleep: false, layout: Default::default() };
    raw::Worker::new(context, options).unwrap()
}

fn our_socket() -> SocketAddrUnix {
    let table = std::fs::read_to_string("/proc/self/net/unix").unwrap();
    let name = table.split(['@', '\n']).find(|name| name.starts_with(SOCKET_PREFIX)).unwrap();
    SocketAddrUnix::new_abstract_name(name.as_bytes()).unwrap()
}

fn call(address: &SocketAddrUnix) -> std::os::fd::OwnedFd {
    let socket = rustix::net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
    rustix::net::connect(&socket, address).unwrap();
    socket
}

network_tests! {
    #[rstest]
    fn an_absent_process_shows_all_that_waits(#[values(Tl::Shm, Tl::Tcp)] transport: Tl) {
        isolated(|| {
            let [sender, receiver] = [(); 2].map(|()| Worker::new(&context_over(transport)).unwrap());
            let endpoint = sender.connect(&receiver.address()).unwrap();
            endpoint.send(0x11, b"abc").unwrap();
            let _old = receiver.start_receive(Pattern { tag: 0x10, mask: 0xff }, vec![0; 64]);
            std::thread::sleep(Duration::from_secs(4));
            let _long = endpoint.start_send(u64::MAX - 1, vec![0; 1 << 20]);
            stat(&[]);

            let report = report();
            let [sender, receiver] = [0, 1].map(|index| &report["processes"][0]["workers"][index]);
            let peer = &sender["peers"][0];
            assert_eq!([&peer["id"], &peer["transport"]], [&receiver["id"], &json!(transport.name())]);
            assert_eq!([&peer["frames_sent"], &receiver["peers"][0]["frames_received"]], [2, 2]);
            assert!(peer["credit_bytes"].as_u64().unwrap() > 0 && receiver["absent_for"].as_u64().unwrap() >= 3);

            let send = &sender["sends"]["oldest"][0];
            assert_eq!([&send["tag"], &send["state"]], ["0xfffffffffffffffe", "waits for its receive"]);
            let messages = receiver["unexpected"]["oldest"].as_array().unwrap();
            assert_eq!(messages.iter().map(|it| &it["size"]).collect::<Vec<_>>(), [3, 1 << 20]);
            let wait = &report["waits"][0];
            assert_eq!([&wait["tag"], &wait["mask"]], ["0x0000000000000010", "0x00000000000000ff"]);
            assert!(wait["age"].as_u64().unwrap() >= 3 && wait["age"].as_u64() > send["age"].as_u64());
            assert_eq!(wait["near_misses"][0]["differing_bits"], "0x0000000000000001");
            assert!(stat(&[]).contains("nearly matched by tag 0x0000000000000011, 3 bytes"));
        });
    }

    #[test]
    fn the_sender_mask_names_the_awaited_peer() {
        isolated(|| {
            let context = context_over(Tl::Shm);
            let (receiver, sender) = (raw_worker(&context), Worker::new(&context).unwrap());
            receiver.set_sender_mask(0xff00);
            let receive = |tag| {
                let room = raw::Sink::Bytes(Box::leak(Box::new([0; 8]))[..].into());
                // SAFETY: the worker does not move, and the buffer is never freed.
                unsafe { receiver.receive(Pattern { tag, mask: u64::MAX }, room, receiver.new_request().unwrap()) }
            };
            let _ = [0x0501, 0x0502, 0x0602].map(receive);
            sender.connect(&receiver.address(Reach::All)).unwrap().send(0x0501, b"matched").unwrap();

            let waits = &report()["waits"];
            assert_eq!([&waits[0]["awaits"], &waits[1]["awaits"]], [&json!(format!("pid {}", our_pid())), &Value::Null]);
        });
    }

    #[test]
    fn a_worker_that_is_stuck_in_a_call_is_counted_and_spares_the_others() {
        struct Asking(Rc<Cell<Value>>);
        impl raw::Pack for Asking {
            fn size(&self) -> usize {
                1
            }
            fn pack(&mut self, _: usize, _: &mut [u8]) -> usize {
                self.0.set(report());
                1
            }
        }
        isolated(|| {
            let (context, seen) = (context_over(Tl::Shm), Rc::<Cell<Value>>::default());
            let (stuck, _other) = (raw_worker(&context), Worker::new(&context).unwrap());
            let address = raw::Address::unpack(&stuck.address(Reach::All)).unwrap();
            // SAFETY: the worker does not move, and outlives the endpoint and the request.
            unsafe {
                let (source, request) = (raw::Source::Pieces(Box::new(Asking(seen.clone()))), stuck.new_request().unwrap());
                stuck.connect(address).unwrap().send(1, source, raw::SendMode::Standard, request);
                stuck.wait(request);
            }
            let process = &seen.take()["processes"][0];
            assert_eq!((&process["busy_workers"], process["workers"].as_array().unwrap().len()), (&json!(1), 1));
        });
    }

    #[test]
    fn long_lists_are_cut_and_counted() {
        isolated(|| {
            let worker = Worker::new(&context_over(Tl::Shm)).unwrap();
            let _receives: Vec<_> = (0..20_000).map(|tag| worker.start_receive(tag, Vec::new())).collect();
            let receives = &report()["processes"][0]["workers"][0]["receives"];
            assert_eq!((&receives["total"], receives["oldest"].as_array().unwrap().len()), (&json!(20_000), MAX_LISTED));
            assert!(stat(&[]).contains("and 19990 newer receives"));
        });
    }

    #[test]
    fn without_a_pid_it_finds_the_process() {
        isolated(|| {
            let _worker = Worker::new(&context_over(Tl::Tcp)).unwrap();
            let heading = format!("pid {}: ", our_pid());
            assert!(String::from_utf8_lossy(&command(&[]).output().unwrap().stdout).contains(&heading));
        });
    }

    #[test]
    fn a_process_that_is_out_of_descriptors_answers() {
        isolated(|| {
            let _worker = Worker::new(&context_over(Tl::Shm)).unwrap();
            let (address, socket) = (our_socket(), rustix::net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap());
            setrlimit(Resource::Nofile, Rlimit { current: Some(64), maximum: Some(64) }).unwrap();
            let _all: Vec<_> = std::iter::from_fn(|| socket.try_clone().ok()).collect();
            rustix::net::connect(&socket, &address).unwrap();
            assert_eq!(rustix::net::recv(&socket, &mut [0; 8], RecvFlags::empty()).unwrap().0, 1);
        });
    }

    #[test]
    fn callers_that_talk_or_never_read_hold_nobody_up() {
        isolated(|| {
            let _worker = Worker::new(&context_over(Tl::Shm)).unwrap();
            let callers: Vec<_> = (0..200).map(|_| call(&our_socket())).collect();
            callers.iter().for_each(|caller| _ = rustix::net::send(caller, &[0xff; 999], rustix::net::SendFlags::NOSIGNAL));
            assert!(stat(&[]).contains("worker 0x"));
        });
    }

    #[test]
    fn a_process_that_cannot_be_shown_is_explained() {
        isolated(|| {
            expect_refusal(&mut command(&[&our_pid()]), "has no rucx worker");
            expect_refusal(&mut command(&["2000000000"]), "does not exist");

            let _worker = Worker::new(&context_over(Tl::Shm)).unwrap();
            let while_stopped = r#"kill -STOP $1; sleep 0.5; "$0" stat $1; result=$?; kill -CONT $1; exit $result"#;
            expect_refusal(Command::new("sh").args(["-c", while_stopped, env!("CARGO_BIN_EXE_rucx"), &our_pid()]), "is stopped");
        });
    }
}

#[test]
#[cfg_attr(no_second_user, ignore = "only root can run a process as another user")]
fn another_user_gets_nothing() {
    isolated(|| {
        let _worker = Worker::new(&context_over(Tl::Shm)).unwrap();
        let (address, folder) = (our_socket(), tempfile::tempdir().unwrap());
        let answer_to = |uid| {
            let ask = || {
                rustix::thread::set_thread_uid(Uid::from_raw(uid)).unwrap();
                rustix::net::recv(call(&address), &mut [0; 8], RecvFlags::empty()).unwrap().0
            };
            std::thread::scope(|scope| scope.spawn(ask).join().unwrap())
        };
        assert_eq!([answer_to(0), answer_to(NOBODY)], [1, 0]);

        let copy = folder.path().join("rucx");
        std::fs::copy(env!("CARGO_BIN_EXE_rucx"), &copy).unwrap();
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        expect_refusal(Command::new(copy).args(["stat", &our_pid()]).uid(NOBODY), "belongs to another user");
    });
}

#[test]
#[cfg_attr(no_second_user, ignore = "only root can enter a network namespace beside its own")]
fn a_process_in_another_network_is_reached() {
    isolated(|| {
        let _worker = Worker::new(&context_over(Tl::Shm)).unwrap();
        assert!(rucx_gtest::in_private_network(&mut command(&[&our_pid()])).output().unwrap().status.success());
    });
}
