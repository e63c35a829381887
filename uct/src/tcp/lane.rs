//! A lane over one connected socket: its options, its system calls, and closing it without losing data.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{Shutdown, SocketAddr};
use std::time::{Duration, Instant};

use rucx_ucs::fork::Private;
use rucx_ucs::settings::Settings;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvAncillaryBuffer, RecvFlags, SendAncillaryBuffer, SendFlags};
use socket2::Socket;

use super::input::Input;
use super::output::Output;
use super::silence::Vigil;
use super::{FAREWELL, HEADER_LEN};
use crate::link::Fault;
use crate::{Gauges, Receiver};

/// How long a closing worker waits for peers that take none of its remaining data.
const LINGER: Duration = Duration::from_secs(30);

/// See the [module](self).
pub struct TcpLane {
    pub socket: Private<Socket>,
    pub output: Output,
    input: Input,
    /// Why writing has stopped. The lane ends only when reading does, since data may still be waiting.
    write_error: Option<Errno>,
    /// Whether the last push found the socket full.
    is_blocked: bool,
    /// The bytes that have been written after that was so.
    taken: u64,
    vigil: Vigil,
}

/// Sets the options of a socket that will listen on, or connect to, `address`. Accepted sockets inherit them.
pub fn configure(socket: &Socket, address: SocketAddr, settings: &Settings) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    settings.tcp_sndbuf.map(|size| socket.set_send_buffer_size(size.min(i32::MAX as usize))).transpose()?;
    settings.tcp_rcvbuf.map(|size| socket.set_recv_buffer_size(size.min(i32::MAX as usize))).transpose()?;
    Vigil::leave_to_kernel(socket, settings)?;
    if address.ip().is_loopback() {
        // Nothing on loopback can be congested, so pacing would only cost time. A refusal costs only speed.
        let _ = socket.set_tcp_congestion(b"reno");
    }
    Ok(())
}

impl TcpLane {
    pub const MAX_PAYLOAD: usize = 256 << 10;
    /// Below this, a copy is cheaper than one more piece for the kernel to gather.
    pub const WORTH_BORROWING: usize = 2048;

    pub fn new(socket: Private<Socket>) -> Self {
        let (output, input, vigil) = (Output::default(), Input::default(), Vigil::begin(&socket));
        Self { socket, output, input, write_error: None, is_blocked: false, taken: 0, vigil }
    }

    pub fn gauges(&self) -> Gauges {
        let Self { is_blocked, taken, .. } = *self;
        Gauges { frames_received: self.input.frames, is_blocked, taken, ..self.output.gauges() }
    }

    /// Breaks the lane if the peer's host has gone silent. Call it once a second.
    pub fn check_silence(&mut self, settings: &Settings) {
        if self.write_error.is_none() && self.vigil.has_lost(&self.socket, settings) {
            self.stop_writing(Errno::TIMEDOUT);
        }
    }

    fn stop_writing(&mut self, cause: Errno) {
        self.write_error = Some(cause);
        // Makes the socket readable, whatever the cause, so that the poller ends the lane.
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// Returns whether the kernel took anything.
    pub fn push_out(&mut self) -> bool {
        if self.write_error.is_some() {
            return false;
        }
        let before = self.output.written();
        let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
        let written = self.output.drain(|slices: &[IoSlice<'_>]| match slices {
            [only] => rustix::net::send(&self.socket, only, flags),
            _ => rustix::net::sendmsg(&self.socket, slices, &mut SendAncillaryBuffer::default(), flags),
        });
        if let Some(cause) = written.err().filter(|cause| !matches!(*cause, Errno::AGAIN | Errno::INTR)) {
            self.stop_writing(cause);
        }
        if std::mem::replace(&mut self.is_blocked, self.output.is_holding()) {
            self.taken += self.output.written() - before;
        }
        self.output.written() > before
    }

    pub fn is_writable(&self) -> bool {
        let mut socket = [PollFd::new(&self.socket, PollFlags::OUT)];
        !self.output.is_holding()
            && rustix::event::poll(&mut socket, Some(&Timespec::default())).is_ok()
            && socket[0].revents() == PollFlags::OUT
    }

    pub fn poll(&mut self, shared: &mut [u8], receiver: &mut impl Receiver) -> Result<usize, Fault> {
        let read = |slices: &mut [IoSliceMut<'_>]| {
            let flags = RecvFlags::DONTWAIT;
            let count = match slices {
                [only] => rustix::net::recv(&self.socket, &mut **only, flags).map(|(count, _)| count),
                _ => rustix::net::recvmsg(&self.socket, slices, &mut RecvAncillaryBuffer::default(), flags)
                    .map(|message| message.bytes),
            };
            match count {
                Ok(0) => Err(self.write_error.map_or(Fault::HungUp, Fault::Broken)),
                Ok(count) => Ok(Some(count)),
                Err(Errno::AGAIN | Errno::INTR) => Ok(None),
                Err(cause) => Err(Fault::Broken(cause)),
            }
        };
        self.input.poll(read, shared, receiver)
    }

    pub fn trim(&mut self) {
        self.input.trim();
        self.output.trim();
    }

    /// Discards input. Returns how many bytes the peer's kernel has yet to take, or `None` once nothing but the
    /// farewell can be lost.
    fn undelivered(&mut self) -> Option<u64> {
        self.push_out();
        loop {
            match rustix::net::recv(&self.socket, &mut [0; 4096], RecvFlags::DONTWAIT) {
                Ok((1.., _)) | Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => break,
                Ok((0, _)) | Err(_) => return None,
            }
        }
        // SAFETY: this request writes one `c_int`.
        let in_kernel = unsafe {
            let unacknowledged = rustix::ioctl::Getter::<{ libc::TIOCOUTQ as _ }, libc::c_int>::new();
            rustix::ioctl::ioctl(&self.socket, unacknowledged).ok()?
        };
        let left = in_kernel as u64 + (self.output.queued() - self.output.written());
        (left > HEADER_LEN as u64).then_some(left)
    }
}

/// Says farewell on each lane, and waits until the peers' kernels have all that was sent. A socket that is closed
/// with input unread, or that gets some later, is reset, and what it had not delivered is lost.
pub fn linger(mut lanes: Vec<TcpLane>) {
    for lane in &mut lanes {
        lane.output.push_with(FAREWELL, 0, 0, |_| 0);
    }
    let (mut least, mut since) = (u64::MAX, Instant::now());
    loop {
        let mut left = 0;
        lanes.retain_mut(|lane| lane.undelivered().inspect(|bytes| left += bytes).is_some());
        if lanes.is_empty() {
            return;
        } else if left < least {
            (least, since) = (left, Instant::now());
        } else if since.elapsed() > LINGER {
            return log::warn!(
                "closing a worker although {} of its peers have taken no data for {LINGER:?}; {left} bytes may be \
                 lost: check whether those processes are stopped",
                lanes.len()
            );
        }
        let mut sockets: Vec<_> = lanes.iter().map(|lane| PollFd::new(&lane.socket, PollFlags::IN)).collect();
        let _ = rustix::event::poll(&mut sockets, Some(&Timespec { tv_sec: 0, tv_nsec: 200_000 }));
    }
}
