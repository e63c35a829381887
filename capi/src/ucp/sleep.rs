//! Sleeping on a worker.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsFd, AsRawFd};

use rucx_ucp::raw;
use rucx_ucp::{Error, Result, Status};

use super::worker::Worker;
use super::{logged, status_of};
use crate::abi::*;

/// Adds the worker's descriptor to the caller's own epoll set, if one is given. It leaves the set when it is closed.
///
/// # Safety
/// UCX's rules.
pub unsafe fn join_external_set(worker: &raw::Worker, params: *const ucp_worker_params_t) -> Result<()> {
    // SAFETY: the caller's promise, and the kernel checks the descriptor.
    unsafe {
        let Some(set) = field!(params.event_fd if UCP_WORKER_PARAM_FIELD_EVENT_FD) else { return Ok(()) };
        let edge =
            field!(params.events if UCP_WORKER_PARAM_FIELD_EVENTS).is_some_and(|events| events & UCP_WAKEUP_EDGE != 0);
        let user_data =
            field!(params.user_data if UCP_WORKER_PARAM_FIELD_USER_DATA).map_or(0, |data| data.expose_provenance());
        let events = libc::EPOLLIN | if edge { libc::EPOLLET } else { 0 };
        let mut event = libc::epoll_event { events: events as u32, u64: user_data as u64 };
        match libc::epoll_ctl(set, libc::EPOLL_CTL_ADD, worker.alarm()?.as_fd().as_raw_fd(), &mut event) {
            0 => Ok(()),
            _ => Err(Error::os(format_args!("add a worker to the epoll set {set}"), std::io::Error::last_os_error())),
        }
    }
}

/// A hint, inside a loop that waits for the memory at `address` to change.
#[unsafe(no_mangle)]
pub extern "C" fn ucp_worker_wait_mem(worker: ucp_worker_h, address: *mut c_void) {
    let _ = (worker, address);
    std::hint::spin_loop();
}

/// Gives the descriptor that becomes readable when an armed worker has work.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_get_efd(worker: ucp_worker_h, fd: *mut c_int) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { status_of(Worker::from_handle(worker).core.alarm().map(|alarm| fd.write(alarm.as_fd().as_raw_fd()))) }
}

/// Prepares to sleep. `UCS_ERR_BUSY` means that progress must be called first.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_arm(worker: ucp_worker_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        let worker = &Worker::from_handle(worker).core;
        worker
            .alarm()
            .map_or_else(logged, |_| if worker.serialized(|| worker.arm()) { Status::OK } else { Status::BUSY })
    }
}

/// Sleeps until the worker has work.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_wait(worker: ucp_worker_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { status_of(Worker::from_handle(worker).core.sleep()) }
}

/// Wakes a worker, from any thread.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_worker_signal(worker: ucp_worker_h) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe { status_of(Worker::from_handle(worker).core.alarm().map(|alarm| alarm.signal())) }
}
