//! The values that settings take.

use std::ffi::{c_char, c_uint};

use libc::{sockaddr, socklen_t};

c_enum! {
    /// How much is logged, from least to most.
    type ucs_log_level_t: c_uint {
        UCS_LOG_LEVEL_FATAL = 0,
        UCS_LOG_LEVEL_ERROR = 1,
        UCS_LOG_LEVEL_WARN = 2,
        UCS_LOG_LEVEL_DIAG = 3,
        UCS_LOG_LEVEL_INFO = 4,
        UCS_LOG_LEVEL_DEBUG = 5,
        UCS_LOG_LEVEL_TRACE = 6,
        UCS_LOG_LEVEL_TRACE_REQ = 7,
        UCS_LOG_LEVEL_TRACE_DATA = 8,
        UCS_LOG_LEVEL_TRACE_ASYNC = 9,
        UCS_LOG_LEVEL_TRACE_FUNC = 10,
        UCS_LOG_LEVEL_TRACE_POLL = 11,
        UCS_LOG_LEVEL_LAST = 12,
        UCS_LOG_LEVEL_PRINT = 13,
    }
}

c_enum! {
    /// How background events are delivered.
    type ucs_async_mode_t: c_uint {
        UCS_ASYNC_MODE_SIGNAL = 0,
        UCS_ASYNC_MODE_THREAD = 1,
        UCS_ASYNC_MODE_THREAD_SPINLOCK = UCS_ASYNC_MODE_THREAD,
        UCS_ASYNC_MODE_THREAD_MUTEX = 2,
        UCS_ASYNC_MODE_POLL = 3,
        UCS_ASYNC_MODE_LAST = 4,
    }
}

c_enum! {
    /// A switch that can also be left to circumstances.
    #[doc(alias = "ucs_ternary_auto_value")]
    type ucs_ternary_auto_value_t: c_uint {
        UCS_NO = 0,
        UCS_YES = 1,
        /// On where that works, and no error where it does not.
        UCS_TRY = 2,
        UCS_AUTO = 3,
        UCS_TERNARY_LAST = 4,
    }
}

c_enum! {
    /// A switch that can also be left to the library.
    #[doc(alias = "ucs_on_off_auto_value")]
    type ucs_on_off_auto_value_t: c_uint {
        UCS_CONFIG_OFF = 0,
        UCS_CONFIG_ON = 1,
        UCS_CONFIG_AUTO = 2,
        UCS_CONFIG_ON_OFF_LAST = 3,
    }
}

c_enum! {
    /// What to do after a fatal error.
    type ucs_handle_error_t: c_uint {
        UCS_HANDLE_ERROR_BACKTRACE = 0,
        UCS_HANDLE_ERROR_FREEZE = 1,
        UCS_HANDLE_ERROR_DEBUG = 2,
        UCS_HANDLE_ERROR_NONE = 3,
        UCS_HANDLE_ERROR_LAST = 4,
    }
}

c_enum! {
    /// What a listing of settings holds.
    type ucs_config_print_flags_t: c_uint {
        /// A `NAME=value` line for each setting.
        UCS_CONFIG_PRINT_CONFIG = 1 << 0,
        /// The title.
        UCS_CONFIG_PRINT_HEADER = 1 << 1,
        /// Each setting's description.
        UCS_CONFIG_PRINT_DOC = 1 << 2,
        /// Aliases and retired settings too.
        UCS_CONFIG_PRINT_HIDDEN = 1 << 3,
        /// A `#` before each setting that has its default value.
        UCS_CONFIG_PRINT_COMMENT_DEFAULT = 1 << 4,
    }
}

/// The value of a setting that lists names.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucs_config_names_array_t {
    /// The names.
    pub names: *mut *mut c_char,
    /// How many there are.
    pub count: c_uint,
    /// Non-zero if the list was too long to keep whole.
    pub truncated: c_uint,
}

c_enum! {
    /// How to read the names in an allow list.
    type ucs_config_allow_list_mode_t: c_uint {
        /// Everything passes.
        UCS_CONFIG_ALLOW_LIST_ALLOW_ALL = 0,
        /// Only the listed names pass.
        UCS_CONFIG_ALLOW_LIST_ALLOW = 1,
        /// All but the listed names pass.
        UCS_CONFIG_ALLOW_LIST_NEGATE = 2,
    }
}

/// The value of a setting such as `all`, `a,b` or `^a,b`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucs_config_allow_list_t {
    /// The listed names.
    pub array: ucs_config_names_array_t,
    /// What being listed means.
    pub mode: ucs_config_allow_list_mode_t,
}

/// A borrowed socket address.
#[doc(alias = "ucs_sock_addr")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucs_sock_addr_t {
    /// The address.
    pub addr: *const sockaddr,
    /// Its size in bytes.
    pub addrlen: socklen_t,
}

/// How one component logs.
#[doc(alias = "ucs_log_component_config")]
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ucs_log_component_config_t {
    /// The most detailed level that is written.
    pub log_level: ucs_log_level_t,
    /// The label on its lines.
    pub name: [c_char; 16],
    /// A glob on source files: only those that match may log.
    pub file_filter: *const c_char,
}
