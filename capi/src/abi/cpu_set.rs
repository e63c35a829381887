//! Sets of CPUs.

use std::ffi::c_ulong;

/// One word of a CPU set.
pub type ucs_cpu_mask_t = c_ulong;

/// How many CPUs a set can hold.
pub const UCS_CPU_SETSIZE: usize = 1024;

/// How many CPUs one word holds.
pub const UCS_NCPUBITS: usize = 64;

/// A set of CPUs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucs_cpu_set_t {
    /// One bit for each CPU, lowest first.
    pub ucs_bits: [ucs_cpu_mask_t; UCS_CPU_SETSIZE / UCS_NCPUBITS],
}
