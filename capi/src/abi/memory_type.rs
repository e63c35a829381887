//! The kinds of memory that a buffer can be in.

use std::ffi::c_uint;

c_enum! {
    /// Where a buffer lives.
    #[doc(alias = "ucs_memory_type")]
    type ucs_memory_type_t: c_uint {
        UCS_MEMORY_TYPE_HOST = 0,
        UCS_MEMORY_TYPE_CUDA = 1,
        UCS_MEMORY_TYPE_CUDA_MANAGED = 2,
        UCS_MEMORY_TYPE_ROCM = 3,
        UCS_MEMORY_TYPE_ROCM_MANAGED = 4,
        /// On the network adapter itself.
        UCS_MEMORY_TYPE_RDMA = 5,
        UCS_MEMORY_TYPE_ZE_HOST = 6,
        UCS_MEMORY_TYPE_ZE_DEVICE = 7,
        UCS_MEMORY_TYPE_ZE_MANAGED = 8,
        UCS_MEMORY_TYPE_GAUDI = 9,
        UCS_MEMORY_TYPE_LAST = 10,
        /// Leaves it to the library to find out.
        UCS_MEMORY_TYPE_UNKNOWN = UCS_MEMORY_TYPE_LAST,
    }
}

/// One bit for each memory type that ordinary loads and stores can reach.
pub const UCS_MEMORY_TYPES_CPU_ACCESSIBLE: u64 = (1 << UCS_MEMORY_TYPE_HOST)
    | (1 << UCS_MEMORY_TYPE_ROCM_MANAGED)
    | (1 << UCS_MEMORY_TYPE_ZE_HOST)
    | (1 << UCS_MEMORY_TYPE_ZE_MANAGED);

c_enum! {
    /// Properties of a range of memory.
    #[doc(alias = "ucs_mem_flags")]
    type ucs_mem_flags_t: c_uint {
        UCS_MEM_FLAG_REGISTRABLE = 1 << 0,
    }
}
