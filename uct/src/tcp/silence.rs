//! Notices a host that has gone silent, and never takes a stopped process for one.
//!
//! The kernel cannot be left to it. It retransmits for a quarter of an hour, `TCP_USER_TIMEOUT` also ends a connection
//! whose window is only closed, and a stopped process's own keepalive can reset a connection whose buffer is full.
//! So on an open lane the kernel sends a keepalive probe only when we ask, and we judge.

use std::io;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rucx_ucs::settings::Settings;
use socket2::{Socket, TcpKeepalive};

/// The kernel's limits on keepalive.
const LONGEST: Duration = Duration::from_secs(32767);
const MOST_PROBES: u32 = 127;
/// The kernel probes a closed window at least every two minutes, and a live host answers.
const TWO_WINDOW_PROBES: Duration = Duration::from_secs(240);
/// The kernel's times are this coarse, in milliseconds.
const TICKS: u32 = 20;
/// An answer may be on its way at any one check.
const OVERDUE_CHECKS: u32 = 3;

fn in_range(time: Duration) -> Duration {
    time.clamp(Duration::from_secs(1), LONGEST)
}

/// How long a host may be silent.
fn limit(idle: Duration, settings: &Settings) -> Duration {
    in_range(idle) + in_range(settings.tcp_keepintvl) * settings.tcp_keepcnt.clamp(1, MOST_PROBES / 2)
}

/// The watch on one connection. Its times are counts of checks.
pub struct Vigil {
    until_look: u64,
    until_probe: u64,
    overdue: u32,
}

impl Vigil {
    /// For a socket's handshake, which no full buffer can hold up.
    pub fn leave_to_kernel(socket: &Socket, settings: &Settings) -> io::Result<()> {
        let Some(idle) = settings.tcp_keepidle else { return Ok(()) };
        let keepalive = TcpKeepalive::new().with_time(in_range(idle)).with_interval(in_range(settings.tcp_keepintvl));
        socket.set_tcp_keepalive(&keepalive.with_retries(MOST_PROBES))?;
        socket.set_tcp_user_timeout(Some(limit(idle, settings).min(Duration::from_millis(i32::MAX as u64))))
    }

    pub fn begin(socket: &Socket) -> Self {
        // These options have been set on this socket before.
        if socket.keepalive().is_ok_and(|is_on| is_on) {
            let _ = socket.set_tcp_user_timeout(None);
            let _ = socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(LONGEST).with_interval(LONGEST));
        }
        Self { until_look: 0, until_probe: 0, overdue: 0 }
    }

    /// Whether the peer's host has been silent for too long. Call it once a second.
    pub fn has_lost(&mut self, socket: &Socket, settings: &Settings) -> bool {
        let Some(idle) = settings.tcp_keepidle else { return false };
        (self.until_look, self.until_probe) = (self.until_look.saturating_sub(1), self.until_probe.saturating_sub(1));
        if self.until_look > 0 {
            return false;
        }
        let (info, limit) = (tcp_info(socket), limit(idle, settings));
        let silent_ms = info.tcpi_last_ack_recv.min(info.tcpi_last_data_recv);
        let silent_for = Duration::from_millis(silent_ms.into());
        // While our own window may be closed, our kernel can discard the answers.
        if silent_for < idle || rustix::io::ioctl_fionread(socket) != Ok(0) {
            *self = Self { until_look: idle.saturating_sub(silent_for).as_secs(), until_probe: 0, overdue: 0 };
            return false;
        }
        if self.until_probe == 0 || silent_for >= limit {
            self.until_probe = settings.tcp_keepintvl.as_secs();
            // Setting a time that has passed sends one probe now, and the next after the interval.
            let _ = socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(in_range(idle)));
        }
        let is_asked = info.tcpi_probes >= 2 || (info.tcpi_unacked > 0 && info.tcpi_last_data_sent + TICKS < silent_ms);
        let is_overdue = silent_for >= if is_asked { limit } else { limit + TWO_WINDOW_PROBES };
        self.overdue = if is_overdue { self.overdue + 1 } else { 0 };
        self.overdue >= OVERDUE_CHECKS
    }
}

/// All zero if the call is refused.
fn tcp_info(socket: &Socket) -> libc::tcp_info {
    // SAFETY: the struct is plain numbers, and the kernel writes no more than the length given.
    unsafe {
        let (mut info, mut len) = (std::mem::zeroed::<libc::tcp_info>(), size_of::<libc::tcp_info>() as _);
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
        info
    }
}
