//! A client's own messages, in rucx's log.
//!
//! - `log.c` does the formatting. Rust exports no C symbol, so the export is a jump, which leaves the arguments alone.
//! - The client's macro has checked its component's level, and so `UCX_LOG_LEVEL` does not apply.

use std::arch::{global_asm, naked_asm};
use std::ffi::{CStr, c_char, c_uint};

use log::Level;

use crate::abi::*;

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp {}"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b {}"
    };
}

unsafe extern "C" {
    fn rucx_log_format();
}

/// Logs a message. Its arguments are `file, line, function, level, component, format, ...`.
///
/// # Safety
/// The component is valid, the strings end in a null, and the format suits its arguments.
// SAFETY: the target takes the same arguments, and returns to our caller.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucs_log_dispatch() {
    naked_asm!(jump!(), sym rucx_log_format)
}

// The way back from C. With `no_mangle` it would be an export too.
global_asm!(
    ".pushsection .text",
    ".p2align 2",
    ".globl rucx_log_text",
    ".hidden rucx_log_text",
    "rucx_log_text:",
    jump!(),
    ".popsection",
    sym log_text
);

/// # Safety
/// The strings, and the component's name, end in a null.
unsafe extern "C" fn log_text(
    file: *const c_char,
    line: c_uint,
    level: ucs_log_level_t,
    component: &ucs_log_component_config_t,
    text: *const c_char,
) {
    // SAFETY: the caller's promise.
    let [file, source, text] =
        [file, component.name.as_ptr(), text].map(|it| unsafe { CStr::from_ptr(it) }.to_string_lossy());
    let level = match level {
        UCS_LOG_LEVEL_FATAL | UCS_LOG_LEVEL_ERROR => Level::Error,
        UCS_LOG_LEVEL_WARN => Level::Warn,
        UCS_LOG_LEVEL_DIAG | UCS_LOG_LEVEL_INFO | UCS_LOG_LEVEL_PRINT => Level::Info,
        UCS_LOG_LEVEL_DEBUG => Level::Debug,
        _ => Level::Trace,
    };
    let file = file.rsplit('/').next().unwrap_or_default();
    rucx_ucs::logging::write_for_client(&source, level, &format_args!("{file}:{line} {text}"));
}
