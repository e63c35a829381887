//! The variables that the macros and inline functions of UCX's own headers read from inside a client.

use std::ffi::{c_char, c_int};

use super::placeholders::{ucs_config_doc_nop, ucs_empty_function, ucs_empty_function_return_success};
use super::{StaticText, text};
use crate::abi::*;
use crate::unsupported::{
    ucs_config_clone_string, ucs_config_help_generic, ucs_config_release_string, ucs_config_sprintf_string,
    ucs_config_sscanf_string,
};

/// C's `ucs_class_t`.
#[repr(C)]
pub struct Class {
    name: StaticText,
    size: usize,
    superclass: Option<&'static Class>,
    init: extern "C" fn() -> ucs_status_t,
    cleanup: extern "C" fn(),
}

/// The root of every class: no data, and nothing to construct or destroy.
#[unsafe(no_mangle)]
pub static void_class: Class = Class {
    name: text(c"void"),
    size: 0,
    superclass: None,
    init: ucs_empty_function_return_success,
    cleanup: ucs_empty_function,
};

/// C's `ucs_config_array_t`: the size of a list's elements, and the functions that handle one.
#[repr(C)]
pub struct ListElementType {
    size: usize,
    read: extern "C" fn() -> c_int,
    write: extern "C" fn() -> c_int,
    clone: extern "C" fn() -> ucs_status_t,
    release: extern "C" fn(),
    help: extern "C" fn(),
    doc: extern "C" fn(),
    syntax: StaticText,
}

/// The elements of a setting that lists strings.
#[unsafe(no_mangle)]
pub static ucs_config_array_string: ListElementType = ListElementType {
    size: size_of::<*mut c_char>(),
    read: ucs_config_sscanf_string,
    write: ucs_config_sprintf_string,
    clone: ucs_config_clone_string,
    release: ucs_config_release_string,
    help: ucs_config_help_generic,
    doc: ucs_config_doc_nop,
    syntax: text(c"string"),
};

/// C's `ucs_global_opts_t`, as far as the logging macros read it.
#[repr(C)]
pub struct GlobalOptions {
    log_component: ucs_log_component_config_t,
    /// Options of UCX's own internals, all off or empty.
    rest: [u64; 52],
}

/// The default log level for a client's own messages. Clients may write to it.
#[unsafe(no_mangle)]
pub static mut ucs_global_opts: GlobalOptions = GlobalOptions {
    log_component: ucs_log_component_config_t {
        log_level: UCS_LOG_LEVEL_WARN,
        name: {
            let mut name = [0; 16];
            (name[0], name[1], name[2]) = (b'U' as c_char, b'C' as c_char, b'X' as c_char);
            name
        },
        file_filter: c"*".as_ptr(),
    },
    rest: [0; 52],
};

/// Tells the inline clock not to read the cycle counter, whose rate we do not measure.
#[unsafe(no_mangle)]
pub static ucs_arch_x86_enable_rdtsc: ucs_ternary_auto_value_t = UCS_NO;
