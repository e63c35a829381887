//! Status codes, and the pointers that stand for either a status or a request.

use std::ffi::c_void;
use std::ptr;

use rucx_ucs::Status;

c_enum! {
    /// The outcome of a call or an operation, in one byte. Failures are negative.
    type ucs_status_t: Status {
        UCS_OK = Status(0),
        UCS_INPROGRESS = Status(1),
        UCS_ERR_NO_MESSAGE = Status(-1),
        UCS_ERR_NO_RESOURCE = Status(-2),
        UCS_ERR_IO_ERROR = Status(-3),
        UCS_ERR_NO_MEMORY = Status(-4),
        UCS_ERR_INVALID_PARAM = Status(-5),
        UCS_ERR_UNREACHABLE = Status(-6),
        UCS_ERR_INVALID_ADDR = Status(-7),
        UCS_ERR_NOT_IMPLEMENTED = Status(-8),
        UCS_ERR_MESSAGE_TRUNCATED = Status(-9),
        UCS_ERR_NO_PROGRESS = Status(-10),
        UCS_ERR_BUFFER_TOO_SMALL = Status(-11),
        UCS_ERR_NO_ELEM = Status(-12),
        UCS_ERR_SOME_CONNECTS_FAILED = Status(-13),
        UCS_ERR_NO_DEVICE = Status(-14),
        UCS_ERR_BUSY = Status(-15),
        UCS_ERR_CANCELED = Status(-16),
        UCS_ERR_SHMEM_SEGMENT = Status(-17),
        UCS_ERR_ALREADY_EXISTS = Status(-18),
        UCS_ERR_OUT_OF_RANGE = Status(-19),
        UCS_ERR_TIMED_OUT = Status(-20),
        UCS_ERR_EXCEEDS_LIMIT = Status(-21),
        UCS_ERR_UNSUPPORTED = Status(-22),
        UCS_ERR_REJECTED = Status(-23),
        UCS_ERR_NOT_CONNECTED = Status(-24),
        UCS_ERR_CONNECTION_RESET = Status(-25),
        UCS_ERR_FIRST_LINK_FAILURE = Status(-40),
        UCS_ERR_LAST_LINK_FAILURE = Status(-59),
        UCS_ERR_FIRST_ENDPOINT_FAILURE = Status(-60),
        UCS_ERR_ENDPOINT_TIMEOUT = Status(-80),
        UCS_ERR_LAST_ENDPOINT_FAILURE = Status(-89),
        UCS_ERR_LAST = Status(-100),
    }
}

/// NULL if the operation is complete, a negative status cast to a pointer if it failed, else its request.
pub type ucs_status_ptr_t = *mut c_void;

/// The pointer that stands for `status`: NULL for success, as C's `UCS_STATUS_PTR` gives.
#[inline]
pub const fn status_ptr(status: Status) -> ucs_status_ptr_t {
    ptr::without_provenance_mut(status.0 as isize as usize)
}

/// The status that `pointer` stands for, which is "in progress" for a request, as C's `UCS_PTR_STATUS` gives.
#[inline]
pub fn ptr_status(pointer: ucs_status_ptr_t) -> Status {
    match i8::try_from(pointer.addr() as isize) {
        Ok(code) if (UCS_ERR_LAST.0..=0).contains(&code) => Status(code),
        _ => Status::IN_PROGRESS,
    }
}
