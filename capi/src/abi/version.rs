//! The version of UCX whose ABI this is.

use std::ffi::c_uint;

/// The first number of the API version.
pub const UCP_API_MAJOR: c_uint = 1;

/// The second number of the API version.
pub const UCP_API_MINOR: c_uint = 22;

/// Where a packed version keeps its first number.
pub const UCP_VERSION_MAJOR_SHIFT: c_uint = 24;

/// Where a packed version keeps its second number.
pub const UCP_VERSION_MINOR_SHIFT: c_uint = 16;

/// The API version, packed so that later versions compare greater.
pub const UCP_API_VERSION: c_uint =
    (UCP_API_MAJOR << UCP_VERSION_MAJOR_SHIFT) | (UCP_API_MINOR << UCP_VERSION_MINOR_SHIFT);
