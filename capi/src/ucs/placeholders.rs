//! Functions whose whole contract is to fill a slot in a client's table of function pointers.
//!
//! They are called with each slot's own arguments, which C's calling conventions let them ignore.

use std::ffi::c_int;

use rucx_ucs::Status;

use crate::abi::*;

/// For a step with nothing to do.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_empty_function() {}

/// For a step with nothing to do that returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_empty_function_return_success() -> ucs_status_t {
    Status::OK
}

/// For a step that must never be reached. Ends the process.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_empty_function_do_assert() -> c_int {
    panic!("the program reached a callback that it had marked as unreachable")
}

/// For a type of setting that adds nothing to a setting's description.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_config_doc_nop() {}

/// For a type of setting whose values own no memory.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_config_release_nop() {}
