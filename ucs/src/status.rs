//! UCX's status codes, and the error that pairs one with an explanation.

use std::ffi::CStr;
use std::{fmt, io};

/// The outcome of an operation. The values are those of UCX's `ucs_status_t`.
///
/// Any byte is a valid status, because a C callback may return one that has no name here.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Status(pub i8);

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        impl Status {
            $(#[doc = $text] pub const $name: Self = Self($code);)*

            /// The text that `ucs_status_string` gives for this status, if it has a name.
            pub const fn text(self) -> Option<&'static CStr> {
                match self.0 {
                    $($code => Some(const { terminated(concat!($text, "\0")) }),)*
                    _ => None,
                }
            }
        }
    };
}

const fn terminated(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => panic!("a status text ends with its only zero byte"),
    }
}

// Clients and job scripts search logs for these texts, so they are UCX's.
statuses! {
    OK = 0, "Success";
    IN_PROGRESS = 1, "Operation in progress";
    NO_MESSAGE = -1, "No pending message";
    NO_RESOURCE = -2, "No resources are available to initiate the operation";
    IO_ERROR = -3, "Input/output error";
    NO_MEMORY = -4, "Out of memory";
    INVALID_PARAM = -5, "Invalid parameter";
    UNREACHABLE = -6, "Destination is unreachable";
    INVALID_ADDR = -7, "Address not valid";
    NOT_IMPLEMENTED = -8, "Function not implemented";
    MESSAGE_TRUNCATED = -9, "Message truncated";
    NO_PROGRESS = -10, "No progress";
    BUFFER_TOO_SMALL = -11, "Provided buffer is too small";
    NO_ELEM = -12, "No such element";
    SOME_CONNECTS_FAILED = -13, "Failed to connect some of the requested endpoints";
    NO_DEVICE = -14, "No such device";
    BUSY = -15, "Device is busy";
    CANCELED = -16, "Request canceled";
    SHMEM_SEGMENT = -17, "Shared memory error";
    ALREADY_EXISTS = -18, "Element already exists";
    OUT_OF_RANGE = -19, "Index out of range";
    TIMED_OUT = -20, "Operation timed out";
    EXCEEDS_LIMIT = -21, "User-defined limit was reached";
    UNSUPPORTED = -22, "Unsupported operation";
    REJECTED = -23, "Operation rejected by remote peer";
    NOT_CONNECTED = -24, "Endpoint is not connected";
    CONNECTION_RESET = -25, "Connection reset by remote peer";
    ENDPOINT_TIMEOUT = -80, "Endpoint timeout";
}

impl Status {
    /// Whether the operation failed.
    pub const fn is_error(self) -> bool {
        self.0 < 0
    }

    /// `Err(self)` for a failure, else `Ok`.
    pub const fn into_result(self) -> Result<(), Self> {
        if self.is_error() { Err(self) } else { Ok(()) }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text() {
            Some(text) => f.write_str(&text.to_string_lossy()),
            None => write!(f, "Unknown error {}", self.0),
        }
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.0)
    }
}

impl std::error::Error for Status {}

/// A failure with its cause and, where there is one, its remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What a C caller is told.
    pub status: Status,
    /// What a person is told.
    pub message: String,
}

/// A result whose error explains itself.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error with the given status and explanation.
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// A failed system call, made in order to `purpose`. An exhausted limit is named with its remedy.
    pub fn os(purpose: impl fmt::Display, cause: impl Into<io::Error>) -> Self {
        let cause = cause.into();
        let (status, remedy) = match cause.raw_os_error() {
            Some(libc::EMFILE | libc::ETOOMANYREFS) => {
                (Status::EXCEEDS_LIMIT, "; raise the limit on open files (ulimit -n)")
            }
            Some(libc::EFBIG) => (Status::EXCEEDS_LIMIT, "; raise the limit on file size (ulimit -f)"),
            Some(libc::ENFILE) => (Status::EXCEEDS_LIMIT, "; raise the sysctl fs.file-max"),
            Some(libc::ENOMEM | libc::ENOBUFS) => {
                (Status::NO_MEMORY, "; free memory, or raise ulimit -v or the sysctl vm.max_map_count")
            }
            _ => (Status::IO_ERROR, ""),
        };
        Self::new(status, format!("cannot {purpose}: {cause}{remedy}"))
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::new(status, status.to_string())
    }
}
