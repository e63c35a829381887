//! The list of UCT components, which Open MPI's btl/uct reads at start-up.
//!
//! It is empty, because no transport is offered through the UCT C API. Clients then leave that API alone.

use std::ffi::{c_uint, c_void};
use std::ptr;

use rucx_ucs::Status;

use crate::abi::*;

/// Lists the components.
///
/// # Safety
/// Each pointer is valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uct_query_components(
    components_p: *mut *mut c_void,
    num_components_p: *mut c_uint,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    unsafe {
        components_p.write(ptr::null_mut());
        num_components_p.write(0);
    }
    Status::OK
}

/// Frees a list of components. An empty one holds no memory.
#[unsafe(no_mangle)]
pub extern "C" fn uct_release_component_list(_components: *mut c_void) {}
