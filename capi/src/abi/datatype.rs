//! How a buffer and a count describe the bytes of a message.

use std::ffi::c_void;

use super::*;

/// A class from `ucp_dt_type` in the low bits, with the element size or the generic type's handle above them.
pub type ucp_datatype_t = u64;

c_enum! {
    /// The classes of datatype.
    enum ucp_dt_type: ucp_datatype_t {
        /// Elements of one size, side by side.
        UCP_DATATYPE_CONTIG = 0,
        /// Reserved.
        UCP_DATATYPE_STRIDED = 1,
        /// An array of `ucp_dt_iov_t`.
        UCP_DATATYPE_IOV = 2,
        /// A `ucp_dt_local_sgl_t` or a `ucp_dt_remote_sgl_t`.
        UCP_DATATYPE_SGL = 4,
        /// Packed and unpacked by the caller's functions.
        UCP_DATATYPE_GENERIC = 7,
        /// How many bits the class takes.
        UCP_DATATYPE_SHIFT = 3,
        UCP_DATATYPE_CLASS_MASK = (1 << UCP_DATATYPE_SHIFT) - 1,
    }
}

/// One piece of a scattered buffer.
#[doc(alias = "ucp_dt_iov")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_dt_iov_t {
    /// Its start. Ignored if the piece is empty.
    pub buffer: *mut c_void,
    /// Its size in bytes.
    pub length: usize,
}

c_enum! {
    /// The fields of `ucp_dt_local_sgl_t`.
    enum ucp_dt_local_sgl_field: u64 {
        UCP_DT_LOCAL_SGL_FIELD_BUFFERS = 1 << 0,
        UCP_DT_LOCAL_SGL_FIELD_LENGTHS = 1 << 1,
        UCP_DT_LOCAL_SGL_FIELD_MEMHS = 1 << 2,
        UCP_DT_LOCAL_SGL_FIELD_COUNTS = 1 << 3,
        UCP_DT_LOCAL_SGL_FIELD_STRIDES = 1 << 4,
    }
}

/// The local side of a scatter-gather list, as parallel arrays.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_dt_local_sgl_t {
    /// Which fields are set: bits of `ucp_dt_local_sgl_field`.
    pub field_mask: u64,
    /// Where each piece starts.
    pub buffers: *const *mut c_void,
    /// The size of each, in bytes.
    pub lengths: *const usize,
    /// The mapping that holds each.
    pub memhs: *const ucp_mem_h,
    /// How often each repeats.
    pub counts: *const usize,
    /// The distance between its repeats, in bytes.
    pub strides: *const usize,
}

c_enum! {
    /// The fields of `ucp_dt_remote_sgl_t`.
    enum ucp_dt_remote_sgl_field: u64 {
        UCP_DT_REMOTE_SGL_FIELD_REMOTE_ADDRS = 1 << 0,
        UCP_DT_REMOTE_SGL_FIELD_LENGTHS = 1 << 1,
        UCP_DT_REMOTE_SGL_FIELD_RKEYS = 1 << 2,
    }
}

/// The remote side of a scatter-gather list, as parallel arrays.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_dt_remote_sgl_t {
    /// Which fields are set: bits of `ucp_dt_remote_sgl_field`.
    pub field_mask: u64,
    /// Where each piece starts.
    pub remote_addrs: *const u64,
    /// The size of each, in bytes.
    pub lengths: *const usize,
    /// The key to each.
    pub rkeys: *const ucp_rkey_h,
}

/// The functions of a generic datatype. Each operation makes one start and one `finish`.
#[doc(alias = "ucp_generic_dt_ops")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_generic_dt_ops_t {
    /// Begins a send, and returns the state for the other calls.
    pub start_pack:
        Option<unsafe extern "C" fn(context: *mut c_void, buffer: *const c_void, count: usize) -> *mut c_void>,
    /// Begins a receive, and returns the state for the other calls.
    pub start_unpack:
        Option<unsafe extern "C" fn(context: *mut c_void, buffer: *mut c_void, count: usize) -> *mut c_void>,
    /// How many bytes the whole buffer packs into.
    pub packed_size: Option<unsafe extern "C" fn(state: *mut c_void) -> usize>,
    /// Writes packed bytes from `offset` on, and returns how many, which may be fewer than offered.
    pub pack:
        Option<unsafe extern "C" fn(state: *mut c_void, offset: usize, dest: *mut c_void, max_length: usize) -> usize>,
    /// Takes the packed bytes that begin at `offset`.
    pub unpack: Option<
        unsafe extern "C" fn(state: *mut c_void, offset: usize, src: *const c_void, length: usize) -> ucs_status_t,
    >,
    /// Disposes of the state.
    pub finish: Option<unsafe extern "C" fn(state: *mut c_void)>,
}

c_enum! {
    /// The fields of `ucp_datatype_attr_t`.
    enum ucp_datatype_attr_field: u64 {
        UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE = 1 << 0,
        UCP_DATATYPE_ATTR_FIELD_BUFFER = 1 << 1,
        UCP_DATATYPE_ATTR_FIELD_COUNT = 1 << 2,
    }
}

/// A question about a datatype, and its answer.
#[doc(alias = "ucp_datatype_attr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucp_datatype_attr_t {
    /// Which fields the caller wants: bits of `ucp_datatype_attr_field`.
    pub field_mask: u64,
    /// How many bytes `buffer` and `count` make in a message.
    pub packed_size: usize,
    /// Set by the caller, unless the type is contiguous.
    pub buffer: *const c_void,
    /// Set by the caller; otherwise 1.
    pub count: usize,
}
