//! Byte streams.

use std::ffi::{c_uint, c_void};

use super::*;

c_enum! {
    /// Options of a stream receive.
    type ucp_stream_recv_flags_t: u32 {
        /// Complete only when the buffer is full.
        UCP_STREAM_RECV_FLAG_WAITALL = 1 << 0,
    }
}

/// An endpoint that has stream data waiting.
#[doc(alias = "ucp_stream_poll_ep")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_stream_poll_ep_t {
    /// The endpoint.
    pub ep: ucp_ep_h,
    /// The value that it was created with.
    pub user_data: *mut c_void,
    /// Reserved.
    pub flags: c_uint,
    /// Reserved.
    pub reserved: [u8; 16],
}

/// Hears that a stream receive of the older API has ended with `length` bytes.
pub type ucp_stream_recv_callback_t =
    Option<unsafe extern "C" fn(request: *mut c_void, status: ucs_status_t, length: usize)>;

/// Hears that a stream receive has ended with `length` bytes.
pub type ucp_stream_recv_nbx_callback_t =
    Option<unsafe extern "C" fn(request: *mut c_void, status: ucs_status_t, length: usize, user_data: *mut c_void)>;
