//! Mapping memory, and the keys that let peers reach it.

use std::ffi::{c_uint, c_void};
use std::ptr;

use super::*;

/// The remote address of an operation that gives its addresses in `ucp_request_param_t`.
pub const UCP_REMOTE_ADDR_INVALID: u64 = u64::MAX;

/// The key of an operation that gives its keys in `ucp_request_param_t`.
pub const UCP_RKEY_INVALID: ucp_rkey_h = ptr::null_mut();

c_enum! {
    /// Options of a mapping.
    enum: c_uint {
        /// Pages may be brought in on first use.
        UCP_MEM_MAP_NONBLOCK = 1 << 0,
        /// The library provides the memory.
        UCP_MEM_MAP_ALLOCATE = 1 << 1,
        /// It provides it exactly at `address`.
        UCP_MEM_MAP_FIXED = 1 << 2,
        /// A hint: peers map alike, and would like their keys to compare equal.
        UCP_MEM_MAP_SYMMETRIC_RKEY = 1 << 3,
        /// Pages are to be pinned from the start.
        UCP_MEM_MAP_LOCK = 1 << 4,
    }
}

c_enum! {
    /// Who may do what with a mapping.
    enum: c_uint {
        UCP_MEM_MAP_PROT_LOCAL_READ = 1 << 0,
        UCP_MEM_MAP_PROT_LOCAL_WRITE = 1 << 1,
        UCP_MEM_MAP_PROT_REMOTE_READ = 1 << 8,
        UCP_MEM_MAP_PROT_REMOTE_WRITE = 1 << 9,
    }
}

c_enum! {
    /// The fields of `ucp_mem_map_params_t`.
    enum ucp_mem_map_params_field: u64 {
        UCP_MEM_MAP_PARAM_FIELD_ADDRESS = 1 << 0,
        UCP_MEM_MAP_PARAM_FIELD_LENGTH = 1 << 1,
        UCP_MEM_MAP_PARAM_FIELD_FLAGS = 1 << 2,
        UCP_MEM_MAP_PARAM_FIELD_PROT = 1 << 3,
        UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE = 1 << 4,
        UCP_MEM_MAP_PARAM_FIELD_EXPORTED_MEMH_BUFFER = 1 << 5,
    }
}

/// The memory to map or to allocate.
#[doc(alias = "ucp_mem_map_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_mem_map_params_t {
    /// Which fields are set: bits of `ucp_mem_map_params_field`.
    pub field_mask: u64,
    /// Its start.
    pub address: *mut c_void,
    /// Its size in bytes.
    pub length: usize,
    /// `UCP_MEM_MAP_` options.
    pub flags: c_uint,
    /// `UCP_MEM_MAP_PROT_` bits; otherwise all of them.
    pub prot: c_uint,
    /// Where it lives, or is to live.
    pub memory_type: ucs_memory_type_t,
    /// Another process's exported handle, to map instead.
    pub exported_memh_buffer: *const c_void,
}

c_enum! {
    /// The fields of `ucp_mem_attr_t`.
    enum ucp_mem_attr_field: u64 {
        UCP_MEM_ATTR_FIELD_ADDRESS = 1 << 0,
        UCP_MEM_ATTR_FIELD_LENGTH = 1 << 1,
        UCP_MEM_ATTR_FIELD_MEM_TYPE = 1 << 2,
    }
}

/// Facts about a mapping.
#[doc(alias = "ucp_mem_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_mem_attr_t {
    /// Which fields the caller wants: bits of `ucp_mem_attr_field`.
    pub field_mask: u64,
    /// Its start.
    pub address: *mut c_void,
    /// Its size in bytes.
    pub length: usize,
    /// Where it lives.
    pub mem_type: ucs_memory_type_t,
}

c_enum! {
    /// How a range is going to be used.
    #[doc(alias = "ucp_mem_advice")]
    type ucp_mem_advice_t: c_uint {
        UCP_MADV_NORMAL = 0,
        /// Soon, so its pages are worth bringing in now.
        UCP_MADV_WILLNEED = 1,
    }
}

c_enum! {
    /// The fields of `ucp_mem_advise_params_t`.
    enum ucp_mem_advise_params_field: u64 {
        UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS = 1 << 0,
        UCP_MEM_ADVISE_PARAM_FIELD_LENGTH = 1 << 1,
        UCP_MEM_ADVISE_PARAM_FIELD_ADVICE = 1 << 2,
    }
}

/// Advice on a part of a mapping.
#[doc(alias = "ucp_mem_advise_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_mem_advise_params_t {
    /// Which fields are set: bits of `ucp_mem_advise_params_field`.
    pub field_mask: u64,
    /// The part's start.
    pub address: *mut c_void,
    /// Its size in bytes.
    pub length: usize,
    /// The advice.
    pub advice: ucp_mem_advice_t,
}

c_enum! {
    /// What a mapping is packed as.
    enum ucp_memh_pack_flags: u64 {
        /// A handle for `ucp_mem_map` on a DPU, instead of a remote key.
        UCP_MEMH_PACK_FLAG_EXPORT = 1 << 0,
    }
}

c_enum! {
    /// The fields of `ucp_memh_pack_params_t`.
    enum ucp_memh_pack_params_field: u64 {
        UCP_MEMH_PACK_PARAM_FIELD_FLAGS = 1 << 0,
    }
}

/// Options of `ucp_memh_pack`.
#[doc(alias = "ucp_memh_pack_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_memh_pack_params_t {
    /// Which fields are set: bits of `ucp_memh_pack_params_field`.
    pub field_mask: u64,
    /// Bits of `ucp_memh_pack_flags`.
    pub flags: u64,
}

/// Options of `ucp_memh_buffer_release`.
#[doc(alias = "ucp_memh_buffer_release_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_memh_buffer_release_params_t {
    /// Zero: there are none yet.
    pub field_mask: u64,
}

/// Options of `ucp_rkey_compare`.
#[doc(alias = "ucp_rkey_compare_params")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_rkey_compare_params_t {
    /// Zero: there are none yet.
    pub field_mask: u64,
}
