//! Changes to the address space, which decide whether a cached registration is still good.

use std::ffi::c_int;

c_enum! {
    /// The events that can be watched or reported.
    #[doc(alias = "ucm_event_type")]
    type ucm_event_type_t: c_int {
        UCM_EVENT_NONE = 0,
        UCM_EVENT_MMAP = 1 << 0,
        UCM_EVENT_MUNMAP = 1 << 1,
        UCM_EVENT_MREMAP = 1 << 2,
        UCM_EVENT_SHMAT = 1 << 3,
        UCM_EVENT_SHMDT = 1 << 4,
        UCM_EVENT_SBRK = 1 << 5,
        UCM_EVENT_MADVISE = 1 << 6,
        UCM_EVENT_BRK = 1 << 7,
        /// Pages appeared, by whichever call.
        UCM_EVENT_VM_MAPPED = 1 << 16,
        /// Pages went away, by whichever call.
        UCM_EVENT_VM_UNMAPPED = 1 << 17,
        UCM_EVENT_MEM_TYPE_ALLOC = 1 << 20,
        UCM_EVENT_MEM_TYPE_FREE = 1 << 21,
        UCM_EVENT_FLAG_NO_INSTALL = 1 << 24,
        UCM_EVENT_FLAG_EXISTING_ALLOC = 1 << 25,
    }
}
