//! The worker's peers: a node with a real link to it, and over TCP a few callers that write their own hellos.

use std::io::{ErrorKind, Read};
use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rucx_ucp::raw::{Address, Worker};
use rucx_uct::fuzzing::{hello, socket_of};
use rucx_uct::{Flow, Frame, LinkId, MAX_KIND, Node, Resources};
use rustix::io::Errno;
use rustix::net::{SendFlags, sockopt};

use super::value::{Heard, Regions};
use crate::input::{Input, change};
use crate::support::{self, Calls, deaf, wait_until};

const MAX_CONNECTIONS: usize = 4;
/// Bounds the time of one input.
const MAX_BYTES: usize = 4 << 20;
/// How often the worker makes progress for one step, at most.
const ROUNDS: usize = 16;

struct Connection {
    socket: OwnedFd,
    unsent: Vec<u8>,
}

impl Connection {
    fn new(socket: impl AsFd) -> Self {
        // It closes with a reset, or the ports would run out.
        sockopt::set_socket_linger(&socket, Some(Duration::ZERO)).unwrap();
        sockopt::set_tcp_nodelay(&socket, true).unwrap();
        Self { socket: socket.as_fd().try_clone_to_owned().unwrap(), unsent: Vec::new() }
    }

    /// Writes all but the last `held` bytes, if the worker takes them.
    fn write(&mut self, held: usize, worker: &Worker) {
        for _ in 0..ROUNDS {
            let due @ [_, ..] = &self.unsent[..self.unsent.len().saturating_sub(held)] else { return };
            match rustix::net::send(&self.socket, due, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(Errno::AGAIN) => _ = worker.progress(),
                Err(_) => self.unsent.clear(),
            }
        }
    }
}

pub struct Peers<'a> {
    worker: &'a Worker,
    node: Node<()>,
    link: LinkId,
    /// None over shared memory. Else the first is the node's.
    connections: Vec<Connection>,
    speaker: usize,
    heard: Heard,
    bytes_sent: usize,
}

impl<'a> Peers<'a> {
    pub fn new(worker: &'a Worker, resources: Arc<Resources>) -> Self {
        let mut node = Node::new(resources, true).unwrap();
        let link = node.link_to(support::address_of(worker)).unwrap();
        Self { worker, node, link, connections: Vec::new(), speaker: 0, heard: Heard::new(), bytes_sent: 0 }
    }

    pub fn address(&self) -> &Address {
        self.node.address()
    }

    pub fn count(&self) -> usize {
        self.connections.len().max(1)
    }

    pub fn bytes_sent(&self) -> usize {
        self.bytes_sent
    }

    pub fn connect(&mut self) {
        self.node.connect(self.link, &mut deaf());
        wait_until(self.worker, "the peer was let in", || {
            self.node.attend(&mut deaf());
            self.node.links()[self.link].lane.is_open()
        });
        self.connections.extend(socket_of(&self.node.links()[self.link].lane).map(Connection::new));
    }

    /// Connects anew, and says all but `missing` bytes of a hello that has these changes.
    pub fn call(&mut self, changes: &[u8], missing: u8) {
        let hello = hello(&support::address_of(self.worker)).filter(|_| self.connections.len() < MAX_CONNECTIONS);
        let Some((listener, mut hello)) = hello else { return };
        change(&mut hello, changes);
        let mut stream = TcpStream::connect(listener).unwrap();
        let mut connection = Connection::new(&stream);
        connection.unsent = hello;
        connection.write(missing.into(), self.worker);
        self.speaker = self.connections.len();
        self.connections.push(connection);
        self.worker.arm();
        if missing == 0 {
            stream.set_nonblocking(true).unwrap();
            let is_dealt_with = || !stream.read(&mut [0]).is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock);
            wait_until(self.worker, "a caller was answered or dropped", is_dealt_with);
        }
    }

    pub fn choose_speaker(&mut self, choice: u8) {
        self.speaker = usize::from(choice) % self.count();
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.write(&[bytes], 0);
    }

    fn write(&mut self, parts: &[&[u8]], held: usize) {
        let Some(connection) = self.connections.get_mut(self.speaker) else { return };
        for part in parts {
            connection.unsent.extend_from_slice(part);
            self.bytes_sent += part.len();
        }
        connection.write(held, self.worker);
    }

    /// Over TCP, its last bytes can be held back until the connection's next write.
    pub fn send_frame(&mut self, input: &mut Input<'_>, regions: &Regions) {
        let (kind, word) = (input.byte(), self.heard.word(input.byte(), input, regions));
        let (payload, held) = (self.heard.payload(input, regions), input.byte());
        if self.bytes_sent + payload.len() > MAX_BYTES {
            return;
        }
        if self.connections.is_empty() {
            let lane = &mut self.node.link(self.link).unwrap().lane;
            let frame = Frame { kind: kind & MAX_KIND, word, payload: &payload[..lane.frame_limit(payload.len())] };
            if !lane.send(frame) {
                self.worker.progress();
                lane.send(frame);
            }
            self.bytes_sent += 16 + payload.len();
        } else {
            let len = (payload.len() as u32).to_le_bytes();
            self.write(&[&len, &[kind, 0, 0, 0], &word.to_le_bytes(), &payload], held.into());
        }
    }

    /// Lets the worker and the node go on until neither has anything to do.
    pub fn exchange(&mut self) {
        let mut listener = Calls(|frame: Frame<'_>| {
            self.heard.note(frame);
            Flow::More
        });
        for _ in 0..ROUNDS {
            if self.worker.progress() + self.node.poll_all(&mut listener) == 0 {
                break;
            }
        }
    }
}
