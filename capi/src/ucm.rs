//! Memory events, by which a client keeps cached registrations from outliving their pages.
//!
//! - rucx caches no registrations, so no event can make anything stale, and none can be missed.
//! - Open MPI reports from inside its `munmap` and `free` hooks, on any thread: never allocate, lock or log here.

use std::ffi::{c_int, c_void};

use rucx_ucs::Status;

use crate::abi::*;

/// Announces that the caller will report `events`, which are bits of `ucm_event_type_t`.
#[unsafe(no_mangle)]
pub extern "C" fn ucm_set_external_event(_events: c_int) {}

/// Reports that a range is being unmapped. It may be called from inside a memory hook, on any thread.
#[unsafe(no_mangle)]
pub extern "C" fn ucm_vm_munmap(_addr: *mut c_void, _length: usize) {}

/// Returns `UCS_OK` if the library stays correct through `events` without the caller's reports.
#[unsafe(no_mangle)]
pub extern "C" fn ucm_test_events(_events: c_int) -> ucs_status_t {
    Status::OK
}

/// Returns `UCS_OK` if the library stays correct through `events` with the caller's reports.
#[unsafe(no_mangle)]
pub extern "C" fn ucm_test_external_events(_events: c_int) -> ucs_status_t {
    Status::OK
}
