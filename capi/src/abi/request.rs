//! The parameters and the state of non-blocking operations.

use std::ffi::{c_char, c_void};

use super::*;

/// Hears that an outgoing operation of the older API has ended.
pub type ucp_send_callback_t = Option<unsafe extern "C" fn(request: *mut c_void, status: ucs_status_t)>;

/// Hears that an outgoing operation has ended, so that its buffer is free again.
pub type ucp_send_nbx_callback_t =
    Option<unsafe extern "C" fn(request: *mut c_void, status: ucs_status_t, user_data: *mut c_void)>;

c_enum! {
    /// The fields of `ucp_request_param_t`, and the options that all operations share.
    type ucp_op_attr_t: u32 {
        UCP_OP_ATTR_FIELD_REQUEST = 1 << 0,
        UCP_OP_ATTR_FIELD_CALLBACK = 1 << 1,
        UCP_OP_ATTR_FIELD_USER_DATA = 1 << 2,
        UCP_OP_ATTR_FIELD_DATATYPE = 1 << 3,
        UCP_OP_ATTR_FIELD_FLAGS = 1 << 4,
        UCP_OP_ATTR_FIELD_REPLY_BUFFER = 1 << 5,
        UCP_OP_ATTR_FIELD_MEMORY_TYPE = 1 << 6,
        UCP_OP_ATTR_FIELD_RECV_INFO = 1 << 7,
        UCP_OP_ATTR_FIELD_MEMH = 1 << 8,
        UCP_OP_ATTR_FIELD_REMOTE_DATATYPE = 1 << 9,
        UCP_OP_ATTR_FIELD_REMOTE = 1 << 10,
        UCP_OP_ATTR_FIELD_REMOTE_COUNT = 1 << 11,
        /// Return a request even if the operation is already complete.
        UCP_OP_ATTR_FLAG_NO_IMM_CMPL = 1 << 16,
        /// A hint: freeing the buffer soon matters more than delivering soon.
        UCP_OP_ATTR_FLAG_FAST_CMPL = 1 << 17,
        /// Complete during the call, or fail with `UCS_ERR_NO_RESOURCE`.
        UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL = 1 << 18,
        /// A hint: many operations are in flight, so bandwidth matters more than latency.
        UCP_OP_ATTR_FLAG_MULTI_SEND = 1 << 19,
    }
}

/// The completion callback, in the form that suits the operation.
#[derive(Clone, Copy)]
#[repr(C)]
pub union RequestCallback {
    /// For sends, puts, gets, atomics, flushes and closes.
    pub send: ucp_send_nbx_callback_t,
    /// For tag receives.
    pub recv: ucp_tag_recv_nbx_callback_t,
    /// For stream receives.
    pub recv_stream: ucp_stream_recv_nbx_callback_t,
    /// For fetching the data of an active message.
    pub recv_am: ucp_am_recv_data_nbx_callback_t,
}

/// Where a receive that completes at once reports, in the form that suits it.
#[derive(Clone, Copy)]
#[repr(C)]
pub union ReceiveInfo {
    /// For the data of an active message.
    pub length: *mut usize,
    /// For a tag receive.
    pub tag_info: *mut ucp_tag_recv_info_t,
}

/// The optional arguments of every `_nbx` call.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_request_param_t {
    /// Which fields are set, and options: bits of `ucp_op_attr_t`.
    pub op_attr_mask: u32,
    /// Options of this kind of operation.
    pub flags: u32,
    /// The caller's own request: the end of the `request_size` bytes that `ucp_context_query` asks for.
    pub request: *mut c_void,
    /// Runs on completion, if the call returned a request.
    pub cb: RequestCallback,
    /// What the count counts; otherwise bytes.
    pub datatype: ucp_datatype_t,
    /// The callback's last argument.
    pub user_data: *mut c_void,
    /// Where a fetching atomic puts the old value.
    pub reply_buffer: *mut c_void,
    /// Where the buffer lives, if the caller knows.
    pub memory_type: ucs_memory_type_t,
    /// Filled in when a receive completes during the call.
    pub recv_info: ReceiveInfo,
    /// A mapping that holds the buffer.
    pub memh: ucp_mem_h,
    /// The datatype of `remote`.
    pub remote_datatype: ucp_datatype_t,
    /// The remote side of a scatter-gather operation.
    pub remote: *const c_void,
    /// How many pieces it has.
    pub remote_count: usize,
}

c_enum! {
    /// The fields of `ucp_request_attr_t`.
    type ucp_req_attr_field: u64 {
        UCP_REQUEST_ATTR_FIELD_INFO_STRING = 1 << 0,
        UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE = 1 << 1,
        UCP_REQUEST_ATTR_FIELD_STATUS = 1 << 2,
        UCP_REQUEST_ATTR_FIELD_MEM_TYPE = 1 << 3,
    }
}

/// Facts about a request.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_request_attr_t {
    /// Which fields the caller wants: bits of `ucp_req_attr_field`.
    pub field_mask: u64,
    /// The caller's room for a description.
    pub debug_string: *mut c_char,
    /// The size of that room.
    pub debug_string_size: usize,
    /// How the operation stands.
    pub status: ucs_status_t,
    /// Where its buffer lives.
    pub mem_type: ucs_memory_type_t,
}
