//! Making, querying and closing endpoints.

use std::ffi::{c_char, c_uint, c_void};

use libc::sockaddr_storage;

use super::*;

c_enum! {
    /// What an endpoint promises when its peer fails.
    type ucp_err_handling_mode_t: c_uint {
        /// Nothing.
        UCP_ERR_HANDLING_MODE_NONE = 0,
        /// Every operation still completes, and the error handler runs.
        UCP_ERR_HANDLING_MODE_PEER = 1,
        /// The same, but only once no other path to the peer is left.
        UCP_ERR_HANDLING_MODE_FAILOVER = 2,
    }
}

/// Hears that an endpoint has failed. The endpoint still has to be closed.
pub type ucp_err_handler_cb_t = Option<unsafe extern "C" fn(arg: *mut c_void, ep: ucp_ep_h, status: ucs_status_t)>;

/// Whom to tell when an endpoint fails.
#[doc(alias = "ucp_err_handler")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_err_handler_t {
    /// The function.
    pub cb: ucp_err_handler_cb_t,
    /// Its first argument.
    pub arg: *mut c_void,
}

c_enum! {
    /// Options of an endpoint.
    enum ucp_ep_params_flags_field: c_uint {
        /// Connect to the listener at `sockaddr`.
        UCP_EP_PARAMS_FLAGS_CLIENT_SERVER = 1 << 0,
        /// An endpoint to its own worker pairs with a second one, not with itself.
        UCP_EP_PARAMS_FLAGS_NO_LOOPBACK = 1 << 1,
        /// Tell the listener the worker's `client_id`.
        UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID = 1 << 2,
    }
}

c_enum! {
    /// The fields of `ucp_ep_params_t`.
    enum ucp_ep_params_field: u64 {
        UCP_EP_PARAM_FIELD_REMOTE_ADDRESS = 1 << 0,
        UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE = 1 << 1,
        UCP_EP_PARAM_FIELD_ERR_HANDLER = 1 << 2,
        UCP_EP_PARAM_FIELD_USER_DATA = 1 << 3,
        UCP_EP_PARAM_FIELD_SOCK_ADDR = 1 << 4,
        UCP_EP_PARAM_FIELD_FLAGS = 1 << 5,
        UCP_EP_PARAM_FIELD_CONN_REQUEST = 1 << 6,
        UCP_EP_PARAM_FIELD_NAME = 1 << 7,
        UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR = 1 << 8,
    }
}

/// Where a new endpoint leads: to one of `address`, `sockaddr` and `conn_request`.
#[doc(alias = "ucp_ep_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_ep_params_t {
    /// Which fields are set: bits of `ucp_ep_params_field`.
    pub field_mask: u64,
    /// The peer worker's address.
    pub address: *const ucp_address_t,
    /// What happens if the peer fails.
    pub err_mode: ucp_err_handling_mode_t,
    /// Who hears of it.
    pub err_handler: ucp_err_handler_t,
    /// A value that queries and stream polls hand back.
    pub user_data: *mut c_void,
    /// Bits of `ucp_ep_params_flags_field`.
    pub flags: c_uint,
    /// The listener to connect to.
    pub sockaddr: ucs_sock_addr_t,
    /// The client to accept.
    pub conn_request: ucp_conn_request_h,
    /// A label for diagnostics.
    pub name: *const c_char,
    /// The local address to connect from.
    pub local_sockaddr: ucs_sock_addr_t,
}

c_enum! {
    /// Options of `ucp_ep_close_nbx`.
    type ucp_ep_close_flags_t: u32 {
        /// Cancel what is outstanding instead of flushing it.
        UCP_EP_CLOSE_FLAG_FORCE = 1 << 0,
    }
}

c_enum! {
    /// The modes of `ucp_ep_close_nb`.
    enum ucp_ep_close_mode: c_uint {
        /// Cancel what is outstanding.
        UCP_EP_CLOSE_MODE_FORCE = 0,
        /// Finish what is outstanding.
        UCP_EP_CLOSE_MODE_FLUSH = 1,
    }
}

/// One transport that an endpoint uses. The library owns the strings.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_transport_entry_t {
    /// Such as `tcp`.
    pub transport_name: *const c_char,
    /// Such as `eth0`.
    pub device_name: *const c_char,
}

/// The caller's room for a list of transports.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_transports_t {
    /// The first entry.
    pub entries: *mut ucp_transport_entry_t,
    /// How many fit; afterwards, how many were written.
    pub num_entries: c_uint,
    /// The size of an entry as the caller was compiled.
    pub entry_size: usize,
}

c_enum! {
    /// The fields of `ucp_ep_attr_t`.
    enum ucp_ep_attr_field: u64 {
        UCP_EP_ATTR_FIELD_NAME = 1 << 0,
        UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR = 1 << 1,
        UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR = 1 << 2,
        UCP_EP_ATTR_FIELD_TRANSPORTS = 1 << 3,
        UCP_EP_ATTR_FIELD_USER_DATA = 1 << 4,
    }
}

/// Facts about an endpoint.
#[doc(alias = "ucp_ep_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_ep_attr_t {
    /// Which fields the caller wants: bits of `ucp_ep_attr_field`.
    pub field_mask: u64,
    /// Its label.
    pub name: [c_char; UCP_ENTITY_NAME_MAX],
    /// This side of a connection made through a listener.
    pub local_sockaddr: sockaddr_storage,
    /// The other side.
    pub remote_sockaddr: sockaddr_storage,
    /// What carries its data.
    pub transports: ucp_transports_t,
    /// The value that it was created with.
    pub user_data: *mut c_void,
}

c_enum! {
    /// The fields of `ucp_ep_evaluate_perf_param_t`.
    #[doc(alias = "ucp_ep_perf_param_field")]
    type ucp_ep_perf_param_field_t: u64 {
        UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE = 1 << 0,
    }
}

/// The transfer whose cost is to be estimated.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_ep_evaluate_perf_param_t {
    /// Which fields are set: bits of `ucp_ep_perf_param_field_t`.
    pub field_mask: u64,
    /// Its size in bytes.
    pub message_size: usize,
}

c_enum! {
    /// The fields of `ucp_ep_evaluate_perf_attr_t`.
    #[doc(alias = "ucp_ep_perf_attr_field")]
    type ucp_ep_perf_attr_field_t: u64 {
        UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME = 1 << 0,
    }
}

/// The estimated cost of a transfer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_ep_evaluate_perf_attr_t {
    /// Which fields the caller wants: bits of `ucp_ep_perf_attr_field_t`.
    pub field_mask: u64,
    /// In seconds.
    pub estimated_time: f64,
}
