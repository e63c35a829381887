//! A network of its own for a child process. The build script compiles this file too, for its probes.

use std::ffi::{CStr, c_int};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Makes `command` start in a new network namespace that has only `lo`, which is up.
///
/// A user other than root gets a user namespace too, and is root in it. Where the host forbids that, spawning fails:
/// give the test `#[cfg_attr(no_private_network, ignore = "...")]`.
pub fn in_private_network(command: &mut Command) -> &mut Command {
    // SAFETY: neither call has a precondition.
    let (uid, gid) = unsafe { (libc::geteuid(), libc::getegid()) };
    let (uid_map, gid_map) = (format!("0 {uid} 1"), format!("0 {gid} 1"));
    let enter = move || {
        if uid != 0 {
            unshare(libc::CLONE_NEWUSER)?;
            write_file(c"/proc/self/setgroups", "deny")?;
            write_file(c"/proc/self/uid_map", &uid_map)?;
            write_file(c"/proc/self/gid_map", &gid_map)?;
        }
        unshare(libc::CLONE_NEWNET)?;
        bring_loopback_up()
    };
    // SAFETY: `enter` only makes system calls. It neither allocates nor locks, so it may run after `fork`.
    unsafe { command.pre_exec(enter) }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn unshare(flags: c_int) -> io::Result<()> {
    // SAFETY: takes no pointer, and the flags used here leave memory and descriptors alone.
    checked(unsafe { libc::unshare(flags) }).map(drop)
}

// The descriptors below close at `exec`.

fn write_file(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: `path` ends in a null.
    let file = checked(unsafe { libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC) })?;
    // SAFETY: `text` is readable for its length.
    checked(unsafe { libc::write(file, text.as_ptr().cast(), text.len()) } as c_int).map(drop)
}

fn bring_loopback_up() -> io::Result<()> {
    // SAFETY: `ifreq` is plain data, valid as zeros.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    // SAFETY: takes no pointer.
    let socket = checked(unsafe { libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0) })?;
    // SAFETY: this request reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &request) }).map(drop)
}
