//! Strings, bytes and streams, to and from C.

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};

use libc::FILE;
use rucx_ucp::{Error, Result};

use crate::abi::UCP_ENTITY_NAME_MAX;

/// # Safety
/// `text` is null, or a string that outlives the result.
pub unsafe fn from_c<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy())
}

/// As much of `name` as fits the field for it.
pub fn entity_name(name: &str) -> [c_char; UCP_ENTITY_NAME_MAX] {
    let mut field = [0; UCP_ENTITY_NAME_MAX];
    field[..UCP_ENTITY_NAME_MAX - 1].iter_mut().zip(name.bytes()).for_each(|(to, from)| *to = from as c_char);
    field
}

/// # Safety
/// `stream` is open for writing.
pub unsafe fn print(stream: *mut FILE, text: &str) {
    // SAFETY: the caller's promise.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream) };
}

/// A copy that `free` releases, with its length.
pub fn copy_for_c(bytes: &[u8]) -> Result<(*mut c_void, usize)> {
    // SAFETY: the copy goes into memory of its length.
    unsafe {
        let copy = libc::malloc(bytes.len());
        if copy.is_null() {
            return Err(Error::os("copy an address or a key", std::io::Error::last_os_error()));
        }
        copy.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len());
        Ok((copy, bytes.len()))
    }
}
