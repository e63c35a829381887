//! What the host prepares so that GPU kernels can communicate.

use std::ffi::c_void;

use super::*;

c_enum! {
    /// The fields of `ucp_device_mem_list_elem_t`.
    enum ucp_device_mem_list_elem_field: u64 {
        UCP_DEVICE_MEM_LIST_ELEM_FIELD_MEMH = 1 << 0,
        UCP_DEVICE_MEM_LIST_ELEM_FIELD_RKEY = 1 << 1,
        UCP_DEVICE_MEM_LIST_ELEM_FIELD_LOCAL_ADDR = 1 << 2,
        UCP_DEVICE_MEM_LIST_ELEM_FIELD_REMOTE_ADDR = 1 << 3,
        UCP_DEVICE_MEM_LIST_ELEM_FIELD_LENGTH = 1 << 4,
        UCP_DEVICE_MEM_LIST_ELEM_FIELD_EP = 1 << 5,
    }
}

/// One buffer of a list.
#[doc(alias = "ucp_device_mem_list_elem")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_device_mem_list_elem_t {
    /// Which fields are set: bits of `ucp_device_mem_list_elem_field`.
    pub field_mask: u64,
    /// The mapping of a local buffer.
    pub memh: ucp_mem_h,
    /// The start of a local buffer.
    pub local_addr: *mut c_void,
    /// The size in bytes.
    pub length: usize,
    /// The start of a remote buffer.
    pub remote_addr: u64,
    /// The key to a remote buffer.
    pub rkey: ucp_rkey_h,
    /// The way to a remote buffer.
    pub ep: ucp_ep_h,
}

c_enum! {
    /// The fields of `ucp_device_mem_list_params_t`.
    enum ucp_device_mem_list_params_field: u64 {
        UCP_DEVICE_MEM_LIST_PARAMS_FIELD_ELEMENTS = 1 << 0,
        UCP_DEVICE_MEM_LIST_PARAMS_FIELD_ELEMENT_SIZE = 1 << 1,
        UCP_DEVICE_MEM_LIST_PARAMS_FIELD_NUM_ELEMENTS = 1 << 2,
        UCP_DEVICE_MEM_LIST_PARAMS_FIELD_WORKER = 1 << 3,
    }
}

/// The buffers of a new list.
#[doc(alias = "ucp_device_mem_list_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_device_mem_list_params_t {
    /// Which fields are set: bits of `ucp_device_mem_list_params_field`.
    pub field_mask: u64,
    /// The size of an element as the caller was compiled.
    pub element_size: usize,
    /// How many there are.
    pub num_elements: usize,
    /// The worker that will use them.
    pub worker: ucp_worker_h,
    /// The first element.
    pub elements: *const ucp_device_mem_list_elem_t,
}

c_enum! {
    /// The fields of `ucp_device_counter_params_t`.
    enum ucp_device_counter_params_field: u64 {
        UCP_DEVICE_COUNTER_PARAMS_FIELD_MEM_TYPE = 1 << 0,
        UCP_DEVICE_COUNTER_PARAMS_FIELD_MEMH = 1 << 1,
    }
}

/// The memory that holds a counter.
#[doc(alias = "ucp_device_counter_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_device_counter_params_t {
    /// Which fields are set: bits of `ucp_device_counter_params_field`.
    pub field_mask: u64,
    /// Where it lives.
    pub mem_type: ucs_memory_type_t,
    /// Its mapping.
    pub memh: ucp_mem_h,
}
