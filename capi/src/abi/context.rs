//! Making and querying contexts.

use std::ffi::{c_char, c_int, c_void};

use super::*;

c_enum! {
    /// The families of calls that a context is to serve.
    enum ucp_feature: u64 {
        /// Tagged messages.
        UCP_FEATURE_TAG = 1 << 0,
        /// Put and get.
        UCP_FEATURE_RMA = 1 << 1,
        /// Atomics on 32 bits.
        UCP_FEATURE_AMO32 = 1 << 2,
        /// Atomics on 64 bits.
        UCP_FEATURE_AMO64 = 1 << 3,
        /// Sleeping until a worker has work.
        UCP_FEATURE_WAKEUP = 1 << 4,
        /// Byte streams.
        UCP_FEATURE_STREAM = 1 << 5,
        /// Active messages.
        UCP_FEATURE_AM = 1 << 6,
        /// Lending memory handles to a DPU.
        UCP_FEATURE_EXPORTED_MEMH = 1 << 7,
        /// Communication from GPU kernels.
        UCP_FEATURE_DEVICE = 1 << 8,
    }
}

/// Prepares the client's area of a request, once for all the operations that will reuse it.
pub type ucp_request_init_callback_t = Option<unsafe extern "C" fn(request: *mut c_void)>;

/// Undoes `request_init` before a request's memory is freed.
pub type ucp_request_cleanup_callback_t = Option<unsafe extern "C" fn(request: *mut c_void)>;

c_enum! {
    /// The fields of `ucp_params_t`.
    enum ucp_params_field: u64 {
        UCP_PARAM_FIELD_FEATURES = 1 << 0,
        UCP_PARAM_FIELD_REQUEST_SIZE = 1 << 1,
        UCP_PARAM_FIELD_REQUEST_INIT = 1 << 2,
        UCP_PARAM_FIELD_REQUEST_CLEANUP = 1 << 3,
        UCP_PARAM_FIELD_TAG_SENDER_MASK = 1 << 4,
        UCP_PARAM_FIELD_MT_WORKERS_SHARED = 1 << 5,
        UCP_PARAM_FIELD_ESTIMATED_NUM_EPS = 1 << 6,
        UCP_PARAM_FIELD_ESTIMATED_NUM_PPN = 1 << 7,
        UCP_PARAM_FIELD_NAME = 1 << 8,
        UCP_PARAM_FIELD_NODE_LOCAL_ID = 1 << 9,
    }
}

/// What a new context is for.
#[doc(alias = "ucp_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_params_t {
    /// Which fields are set: bits of `ucp_params_field`.
    pub field_mask: u64,
    /// Bits of `ucp_feature`. Required.
    pub features: u64,
    /// How many bytes of each request belong to the client.
    pub request_size: usize,
    /// Prepares those bytes.
    pub request_init: ucp_request_init_callback_t,
    /// Tidies them at the end.
    pub request_cleanup: ucp_request_cleanup_callback_t,
    /// The bits of a tag that tell senders apart.
    pub tag_sender_mask: u64,
    /// Non-zero if several threads use the context, each through its own worker.
    pub mt_workers_shared: c_int,
    /// A hint: how many endpoints there will be.
    pub estimated_num_eps: usize,
    /// A hint: how many processes share a host.
    pub estimated_num_ppn: usize,
    /// A label for diagnostics.
    pub name: *const c_char,
    /// A hint: this process's number on its host.
    pub node_local_id: usize,
}

c_enum! {
    /// The fields of `ucp_lib_attr_t`.
    enum ucp_lib_attr_field: u64 {
        UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL = 1 << 0,
    }
}

/// What the library can do.
#[doc(alias = "ucp_lib_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_lib_attr_t {
    /// Which fields the caller wants: bits of `ucp_lib_attr_field`.
    pub field_mask: u64,
    /// The most permissive thread mode on offer.
    pub max_thread_level: ucs_thread_mode_t,
}

c_enum! {
    /// The fields of `ucp_context_attr_t`.
    enum ucp_context_attr_field: u64 {
        UCP_ATTR_FIELD_REQUEST_SIZE = 1 << 0,
        UCP_ATTR_FIELD_THREAD_MODE = 1 << 1,
        UCP_ATTR_FIELD_MEMORY_TYPES = 1 << 2,
        UCP_ATTR_FIELD_NAME = 1 << 3,
        UCP_ATTR_FIELD_DEVICE_COUNTER_SIZE = 1 << 4,
    }
}

/// Facts about a context.
#[doc(alias = "ucp_context_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_context_attr_t {
    /// Which fields the caller wants: bits of `ucp_context_attr_field`.
    pub field_mask: u64,
    /// How many bytes the library needs in front of a request that the caller provides.
    pub request_size: usize,
    /// How threads may share the context.
    pub thread_mode: ucs_thread_mode_t,
    /// One bit for each usable `ucs_memory_type_t`.
    pub memory_types: u64,
    /// Its label.
    pub name: [c_char; UCP_ENTITY_NAME_MAX],
    /// The size of a counter for GPU kernels.
    pub device_counter_size: usize,
}
