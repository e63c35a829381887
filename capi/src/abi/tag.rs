//! Tagged messages.

use std::ffi::c_void;

use super::*;

/// The 64 bits by which a receive picks its message.
pub type ucp_tag_t = u64;

/// The message that a receive or a probe matched.
#[doc(alias = "ucp_tag_recv_info")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_tag_recv_info_t {
    /// The tag that it was sent with.
    pub sender_tag: ucp_tag_t,
    /// Its full size in bytes, even if it was truncated.
    pub length: usize,
}

/// Hears that a tag receive of the older API has ended.
pub type ucp_tag_recv_callback_t =
    Option<unsafe extern "C" fn(request: *mut c_void, status: ucs_status_t, info: *mut ucp_tag_recv_info_t)>;

/// Hears that a tag receive has ended.
pub type ucp_tag_recv_nbx_callback_t = Option<
    unsafe extern "C" fn(
        request: *mut c_void,
        status: ucs_status_t,
        tag_info: *const ucp_tag_recv_info_t,
        user_data: *mut c_void,
    ),
>;
