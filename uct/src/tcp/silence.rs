//! Notices a host that has stopped acknowledging data, which the kernel would retransmit to for a quarter of an hour.
//!
//! `TCP_USER_TIMEOUT` cannot serve: it also ends a connection whose peer is only stopped, with its window closed.

use std::os::fd::AsRawFd;
use std::time::Duration;

use rucx_ucs::settings::Settings;
use socket2::Socket;

/// The kernel probes a closed window at least every two minutes, and a live host answers.
const TWO_PROBES: Duration = Duration::from_secs(240);

/// How long a host may be silent: as long as keepalive would wait on an idle connection.
pub fn limit(settings: &Settings) -> Option<Duration> {
    let probing = settings.tcp_keepintvl.saturating_mul(settings.tcp_keepcnt);
    // The kernel counts milliseconds in an `int`.
    settings.tcp_keepidle.map(|idle| idle.saturating_add(probing).min(Duration::from_millis(i32::MAX as u64)))
}

/// Whether the peer owes an answer on a socket with undelivered data, and has given none for `limit`.
/// This holds for a moment on a healthy connection that has been idle, so the caller must see it several times.
pub fn is_overdue(socket: &Socket, limit: Duration) -> bool {
    // SAFETY: the struct is plain numbers, and the kernel writes no more than the length given.
    let info = unsafe {
        let (mut info, mut len) = (std::mem::zeroed::<libc::tcp_info>(), size_of::<libc::tcp_info>() as _);
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
        info
    };
    let silent_for = Duration::from_millis(info.tcpi_last_ack_recv.into());
    let is_asked =
        info.tcpi_probes >= 2 || (info.tcpi_unacked > 0 && info.tcpi_last_data_sent <= info.tcpi_last_ack_recv);
    silent_for >= if is_asked { limit } else { limit + TWO_PROBES }
}
