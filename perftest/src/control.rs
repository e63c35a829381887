//! The socket over which the two sides set each test up: one JSON message on a line.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use socket2::Socket;

use crate::params::Params;

/// Far more than any worker's address needs.
const MAX_LINE: u64 = 64 << 10;
/// No message follows long work: tests run, and buffers are filled, while both sides watch their endpoints instead.
const PATIENCE: Duration = Duration::from_secs(10);
const SAME_TOOL: &str = "both sides must run the same version of rucx's ucx_perftest";

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The client asks for a test.
    Start { params: Params, address: Vec<u8> },
    /// The server agrees.
    Ready { address: Vec<u8> },
    /// The client no longer needs the server's worker.
    Finished,
    /// The client has no more tests.
    Goodbye,
    /// Why the sender gives up.
    Failed(String),
}

pub struct Control {
    socket: BufReader<Socket>,
    /// What messages call the other side.
    peer: &'static str,
}

pub fn listen(port: u16, ipv6: bool) -> Result<TcpListener> {
    let any: IpAddr = if ipv6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
    TcpListener::bind((any, port)).map_err(|cause| anyhow!("cannot listen on port {port}: {cause}; choose one with -p"))
}

impl Control {
    pub fn new(socket: impl Into<Socket>, peer: &'static str) -> Result<Self> {
        let socket = socket.into();
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { socket: BufReader::new(socket), peer })
    }

    pub fn on_stdin() -> Result<Self> {
        Self::new(io::stdin().as_fd().try_clone_to_owned()?, "the sweep")
    }

    pub fn accept(listener: TcpListener) -> Result<(Self, SocketAddr)> {
        let (stream, client) = listener.accept().context("cannot accept a client")?;
        stream.set_nodelay(true)?;
        Ok((Self::new(stream, "the client")?, client))
    }

    pub fn connect(host: &str, port: u16, ipv6: bool) -> Result<Self> {
        let addresses = (host, port).to_socket_addrs().with_context(|| format!("cannot find the server {host}"))?;
        let mut error = anyhow!("{host} has no IPv6 address; leave out -6");
        for address in addresses.filter(|address| address.is_ipv6() || !ipv6) {
            match TcpStream::connect_timeout(&address, PATIENCE) {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    return Self::new(stream, "the server");
                }
                Err(cause) => {
                    let flags = if address.is_ipv6() { "-6 -p" } else { "-p" };
                    error = anyhow!("cannot connect to {address}: {cause}; start `ucx_perftest {flags} {port}` there");
                }
            }
        }
        Err(error)
    }

    /// Runs this side's whole `part`, and tells the other side if it fails.
    pub fn converse(mut self, part: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        // The other side may be what failed, and then there is nobody to tell.
        part(&mut self).inspect_err(|error| _ = self.send(&Message::Failed(format!("{error:#}"))))
    }

    pub fn send(&mut self, message: &Message) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        self.socket.get_mut().write_all(line.as_bytes()).with_context(|| format!("{} has gone", self.peer))
    }

    /// The next message, unless that reports a failure.
    pub fn receive(&mut self) -> Result<Message> {
        match self.read()? {
            Message::Failed(reason) => Err(self.failure(&reason)),
            message => Ok(message),
        }
    }

    /// Why the other side has dropped its worker, if it says so within a moment.
    pub fn last_words(&mut self) -> Option<anyhow::Error> {
        self.socket.get_ref().set_read_timeout(Some(Duration::from_secs(1))).ok()?;
        let Ok(Message::Failed(reason)) = self.read() else { return None };
        Some(self.failure(&reason))
    }

    pub fn out_of_turn(&self) -> anyhow::Error {
        anyhow!("{} sent a message out of turn; {SAME_TOOL}", self.peer)
    }

    fn failure(&self, reason: &str) -> anyhow::Error {
        anyhow!("{} failed: {}", self.peer, reason.replace(char::is_control, " "))
    }

    fn read(&mut self) -> Result<Message> {
        let (peer, mut line) = (self.peer, Vec::new());
        match (&mut self.socket).take(MAX_LINE).read_until(b'\n', &mut line) {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => bail!("{peer} does not answer; {SAME_TOOL}"),
            result => result.with_context(|| format!("{peer} has gone"))?,
        };
        ensure!(!line.is_empty(), "{peer} has gone: it closed the connection");
        serde_json::from_slice(&line).map_err(|_| anyhow!("cannot understand {peer}; {SAME_TOOL}"))
    }
}
