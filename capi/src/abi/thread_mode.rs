//! How many threads may use an object.

use std::ffi::c_uint;

c_enum! {
    /// How threads share a context or a worker.
    type ucs_thread_mode_t: c_uint {
        /// Only the thread that created it.
        UCS_THREAD_MODE_SINGLE = 0,
        /// Any thread, one at a time.
        UCS_THREAD_MODE_SERIALIZED = 1,
        /// Any number of threads at once.
        UCS_THREAD_MODE_MULTI = 2,
        UCS_THREAD_MODE_LAST = 3,
    }
}
