//! A client's reports of its own allocations.
//!
//! They only feed the statistics of `UCX_MEMTRACK_DEST`, which rucx does not keep. Without it UCX drops them too.

use std::ffi::{c_char, c_void};

/// Takes the report of an allocation.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_memtrack_allocated(_start: *mut c_void, _size: usize, _name: *const c_char) {}

/// Takes the report of its release.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_memtrack_releasing(_start: *mut c_void) {}
