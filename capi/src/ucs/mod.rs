//! The exports of `libucs.so.0`.

#![allow(non_upper_case_globals)]

use std::ffi::{CStr, c_char};
use std::ptr;

mod globals;
mod log;
mod memtrack;
mod names;
mod placeholders;
mod status;
mod strings;

/// A `const char *` that a static can hold.
#[repr(transparent)]
pub struct StaticText(*const c_char);

// SAFETY: it is null or points at bytes that never change or go away.
unsafe impl Sync for StaticText {}

const NO_TEXT: StaticText = StaticText(ptr::null());

const fn text(text: &'static CStr) -> StaticText {
    StaticText(text.as_ptr())
}
