//! Making and querying workers.

use std::ffi::{c_char, c_int, c_uint, c_void};

use super::*;

c_enum! {
    /// Options of a worker.
    type ucp_worker_flags_t: u64 {
        /// No warning about requests that are still held when it is destroyed.
        UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK = 1 << 0,
    }
}

c_enum! {
    /// What wakes a sleeping worker.
    #[doc(alias = "ucp_wakeup_event_types")]
    type ucp_wakeup_event_t: c_uint {
        UCP_WAKEUP_RMA = 1 << 0,
        UCP_WAKEUP_AMO = 1 << 1,
        UCP_WAKEUP_TAG_SEND = 1 << 2,
        UCP_WAKEUP_TAG_RECV = 1 << 3,
        /// Any outgoing operation.
        UCP_WAKEUP_TX = 1 << 10,
        /// Anything that arrives.
        UCP_WAKEUP_RX = 1 << 11,
        /// Only events that are new since the last wake-up.
        UCP_WAKEUP_EDGE = 1 << 16,
    }
}

c_enum! {
    /// The fields of `ucp_worker_params_t`.
    enum ucp_worker_params_field: u64 {
        UCP_WORKER_PARAM_FIELD_THREAD_MODE = 1 << 0,
        UCP_WORKER_PARAM_FIELD_CPU_MASK = 1 << 1,
        UCP_WORKER_PARAM_FIELD_EVENTS = 1 << 2,
        UCP_WORKER_PARAM_FIELD_USER_DATA = 1 << 3,
        UCP_WORKER_PARAM_FIELD_EVENT_FD = 1 << 4,
        UCP_WORKER_PARAM_FIELD_FLAGS = 1 << 5,
        UCP_WORKER_PARAM_FIELD_NAME = 1 << 6,
        UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT = 1 << 7,
        UCP_WORKER_PARAM_FIELD_CLIENT_ID = 1 << 8,
    }
}

/// What a new worker is for.
#[doc(alias = "ucp_worker_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_worker_params_t {
    /// Which fields are set: bits of `ucp_worker_params_field`.
    pub field_mask: u64,
    /// How threads will share it.
    pub thread_mode: ucs_thread_mode_t,
    /// A hint: the CPUs that will use it.
    pub cpu_mask: ucs_cpu_set_t,
    /// Bits of `ucp_wakeup_event_t`.
    pub events: c_uint,
    /// The epoll data that its events carry in `event_fd`.
    pub user_data: *mut c_void,
    /// The caller's epoll descriptor, which is to receive its events.
    pub event_fd: c_int,
    /// Bits of `ucp_worker_flags_t`.
    pub flags: u64,
    /// A label for diagnostics.
    pub name: *const c_char,
    /// The alignment of the data that active-message handlers are given.
    pub am_alignment: usize,
    /// The number by which it introduces itself to listeners.
    pub client_id: u64,
}

c_enum! {
    /// Which form of a worker's address is wanted.
    type ucp_worker_address_flags_t: u32 {
        /// For peers on other hosts: without shared memory.
        UCP_WORKER_ADDRESS_FLAG_NET_ONLY = 1 << 0,
    }
}

c_enum! {
    /// The fields of `ucp_worker_attr_t`.
    enum ucp_worker_attr_field: u64 {
        UCP_WORKER_ATTR_FIELD_THREAD_MODE = 1 << 0,
        UCP_WORKER_ATTR_FIELD_ADDRESS = 1 << 1,
        UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS = 1 << 2,
        UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER = 1 << 3,
        UCP_WORKER_ATTR_FIELD_NAME = 1 << 4,
        UCP_WORKER_ATTR_FIELD_MAX_INFO_STRING = 1 << 5,
    }
}

/// Facts about a worker.
#[doc(alias = "ucp_worker_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_worker_attr_t {
    /// Which fields the caller wants: bits of `ucp_worker_attr_field`.
    pub field_mask: u64,
    /// How threads may share it.
    pub thread_mode: ucs_thread_mode_t,
    /// Set by the caller: bits of `ucp_worker_address_flags_t`.
    pub address_flags: u32,
    /// Its address, to be given back with `ucp_worker_release_address`.
    pub address: *mut ucp_address_t,
    /// The size of the address in bytes.
    pub address_length: usize,
    /// The longest header of an active message.
    pub max_am_header: usize,
    /// Its label.
    pub name: [c_char; UCP_ENTITY_NAME_MAX],
    /// The room that `ucp_request_query` needs for a description.
    pub max_debug_string: usize,
}

c_enum! {
    /// The fields of `ucp_worker_address_attr_t`.
    enum ucp_worker_address_attr_field: u64 {
        UCP_WORKER_ADDRESS_ATTR_FIELD_UID = 1 << 0,
    }
}

/// Facts read from an address.
#[doc(alias = "ucp_worker_address_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_worker_address_attr_t {
    /// Which fields the caller wants: bits of `ucp_worker_address_attr_field`.
    pub field_mask: u64,
    /// The number that identifies its worker.
    pub worker_uid: u64,
}
