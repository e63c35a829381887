//! Waiting for clients at a socket address.

use std::ffi::c_void;

use libc::sockaddr_storage;

use super::*;

/// Receives the endpoint that the library has made for a new client.
pub type ucp_listener_accept_callback_t = Option<unsafe extern "C" fn(ep: ucp_ep_h, arg: *mut c_void)>;

/// Hears of a new client, which must then be given to `ucp_ep_create` or `ucp_listener_reject`.
pub type ucp_listener_conn_callback_t =
    Option<unsafe extern "C" fn(conn_request: ucp_conn_request_h, arg: *mut c_void)>;

/// The older handler, which accepts every client.
#[doc(alias = "ucp_listener_accept_handler")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_listener_accept_handler_t {
    /// The function.
    pub cb: ucp_listener_accept_callback_t,
    /// Its last argument.
    pub arg: *mut c_void,
}

/// The handler that decides on each client.
#[doc(alias = "ucp_listener_conn_handler")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_listener_conn_handler_t {
    /// The function.
    pub cb: ucp_listener_conn_callback_t,
    /// Its last argument.
    pub arg: *mut c_void,
}

c_enum! {
    /// The fields of `ucp_listener_params_t`.
    enum ucp_listener_params_field: u64 {
        UCP_LISTENER_PARAM_FIELD_SOCK_ADDR = 1 << 0,
        UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER = 1 << 1,
        UCP_LISTENER_PARAM_FIELD_CONN_HANDLER = 1 << 2,
    }
}

/// Where a new listener waits, and the one handler that it calls.
#[doc(alias = "ucp_listener_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_listener_params_t {
    /// Which fields are set: bits of `ucp_listener_params_field`.
    pub field_mask: u64,
    /// The address to bind. Port 0 takes any free port.
    pub sockaddr: ucs_sock_addr_t,
    /// Gets an endpoint for each client.
    pub accept_handler: ucp_listener_accept_handler_t,
    /// Gets a request for each client.
    pub conn_handler: ucp_listener_conn_handler_t,
}

c_enum! {
    /// The fields of `ucp_listener_attr_t`.
    enum ucp_listener_attr_field: u64 {
        UCP_LISTENER_ATTR_FIELD_SOCKADDR = 1 << 0,
    }
}

/// Facts about a listener.
#[doc(alias = "ucp_listener_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_listener_attr_t {
    /// Which fields the caller wants: bits of `ucp_listener_attr_field`.
    pub field_mask: u64,
    /// The address that it is bound to.
    pub sockaddr: sockaddr_storage,
}

c_enum! {
    /// The fields of `ucp_conn_request_attr_t`.
    enum ucp_conn_request_attr_field: u64 {
        UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR = 1 << 0,
        UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID = 1 << 1,
    }
}

/// Facts about a waiting client.
#[doc(alias = "ucp_conn_request_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_conn_request_attr_t {
    /// Which fields the caller wants: bits of `ucp_conn_request_attr_field`.
    pub field_mask: u64,
    /// Where it connects from.
    pub client_address: sockaddr_storage,
    /// The number that it sent.
    pub client_id: u64,
}
