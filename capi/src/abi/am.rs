//! Active messages.

use std::ffi::{c_uint, c_void};

use super::*;

c_enum! {
    /// What a handler asks for.
    enum ucp_am_cb_flags: u32 {
        /// One call for each message, never for a part of one.
        UCP_AM_FLAG_WHOLE_MSG = 1 << 0,
        /// Data that it may always keep.
        UCP_AM_FLAG_PERSISTENT_DATA = 1 << 1,
    }
}

c_enum! {
    /// Options of an active-message send.
    enum ucp_send_am_flags: u32 {
        /// Give the handler an endpoint back to the sender.
        UCP_AM_SEND_FLAG_REPLY = 1 << 0,
        /// Send the data with the header, whatever its size.
        UCP_AM_SEND_FLAG_EAGER = 1 << 1,
        /// Let the receiver fetch the data, whatever its size.
        UCP_AM_SEND_FLAG_RNDV = 1 << 2,
        /// The header may be reused as soon as the call returns.
        UCP_AM_SEND_FLAG_COPY_HEADER = 1 << 3,
        UCP_AM_SEND_REPLY = UCP_AM_SEND_FLAG_REPLY,
    }
}

c_enum! {
    /// What a handler of the older API is told about its data.
    enum ucp_cb_param_flags: c_uint {
        /// It may keep the data, by returning `UCS_INPROGRESS`.
        UCP_CB_PARAM_FLAG_DATA = 1 << 0,
    }
}

c_enum! {
    /// What a handler is told about its message.
    type ucp_am_recv_attr_t: u64 {
        /// `reply_ep` is set.
        UCP_AM_RECV_ATTR_FIELD_REPLY_EP = 1 << 0,
        /// It may keep the data, by returning `UCS_INPROGRESS`.
        UCP_AM_RECV_ATTR_FLAG_DATA = 1 << 16,
        /// The data is still with the sender: `data` is a descriptor for `ucp_am_recv_data_nbx`.
        UCP_AM_RECV_ATTR_FLAG_RNDV = 1 << 17,
    }
}

/// The circumstances of an active message.
#[doc(alias = "ucp_am_recv_param")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_am_recv_param_t {
    /// Bits of `ucp_am_recv_attr_t`.
    pub recv_attr: u64,
    /// An endpoint back to the sender.
    pub reply_ep: ucp_ep_h,
}

/// Handles an active message of the older API.
pub type ucp_am_callback_t = Option<
    unsafe extern "C" fn(
        arg: *mut c_void,
        data: *mut c_void,
        length: usize,
        reply_ep: ucp_ep_h,
        flags: c_uint,
    ) -> ucs_status_t,
>;

/// Handles an active message. Returns `UCS_OK` when done with `data`, or `UCS_INPROGRESS` to keep it.
pub type ucp_am_recv_callback_t = Option<
    unsafe extern "C" fn(
        arg: *mut c_void,
        header: *const c_void,
        header_length: usize,
        data: *mut c_void,
        length: usize,
        param: *const ucp_am_recv_param_t,
    ) -> ucs_status_t,
>;

/// Hears that the data of an active message has been fetched.
pub type ucp_am_recv_data_nbx_callback_t =
    Option<unsafe extern "C" fn(request: *mut c_void, status: ucs_status_t, length: usize, user_data: *mut c_void)>;

c_enum! {
    /// The fields of `ucp_am_handler_param_t`.
    enum ucp_am_handler_param_field: u64 {
        UCP_AM_HANDLER_PARAM_FIELD_ID = 1 << 0,
        UCP_AM_HANDLER_PARAM_FIELD_FLAGS = 1 << 1,
        UCP_AM_HANDLER_PARAM_FIELD_CB = 1 << 2,
        UCP_AM_HANDLER_PARAM_FIELD_ARG = 1 << 3,
    }
}

/// A handler, and the messages that it is for.
#[doc(alias = "ucp_am_handler_param")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_am_handler_param_t {
    /// Which fields are set: bits of `ucp_am_handler_param_field`.
    pub field_mask: u64,
    /// The number that senders name.
    pub id: c_uint,
    /// Bits of `ucp_am_cb_flags`.
    pub flags: u32,
    /// The function, or NULL to remove the handler.
    pub cb: ucp_am_recv_callback_t,
    /// Its first argument.
    pub arg: *mut c_void,
}
