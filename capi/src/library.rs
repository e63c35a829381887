//! What a client can ask before it has a context.

use std::ffi::{c_char, c_uint};

use rucx_ucs::Status;

use crate::abi::*;

/// Gives the version of UCX that this library stands in for.
///
/// # Safety
/// Each pointer is valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_get_version(
    major_version: *mut c_uint,
    minor_version: *mut c_uint,
    release_number: *mut c_uint,
) {
    // SAFETY: the caller's promise.
    unsafe {
        major_version.write(UCP_API_MAJOR);
        minor_version.write(UCP_API_MINOR);
        release_number.write(0);
    }
}

/// Gives the numbers of `ucp_get_version` as a static string, with dots between them.
#[unsafe(no_mangle)]
pub extern "C" fn ucp_get_version_string() -> *const c_char {
    c"1.22.0".as_ptr()
}

/// Reports what the library can do.
///
/// # Safety
/// `attr` has its mask set, and room for the fields that the mask names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_lib_query(attr: *mut ucp_lib_attr_t) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        if (*attr).field_mask & UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL != 0 {
            (*attr).max_thread_level = UCS_THREAD_MODE_MULTI;
        }
    }
    Status::OK
}
