//! The texts of status codes.

use std::ffi::c_char;

use crate::abi::*;

/// Describes a status in a static string.
#[unsafe(no_mangle)]
pub extern "C" fn ucs_status_string(status: ucs_status_t) -> *const c_char {
    match status.text() {
        Some(text) => text.as_ptr(),
        None => UNKNOWN_TEXTS[usize::from(status.0.cast_unsigned())].as_ptr().cast(),
    }
}

const UNKNOWN: &[u8] = b"Unknown error ";

/// A text for every byte, since callers keep the pointer and may be on any thread.
static UNKNOWN_TEXTS: [[u8; UNKNOWN.len() + "-128\0".len()]; 256] = {
    let mut texts = [[0; UNKNOWN.len() + "-128\0".len()]; 256];
    let mut byte = 0;
    while byte < texts.len() {
        write_unknown(&mut texts[byte], byte as i8);
        byte += 1;
    }
    texts
};

const fn write_unknown(text: &mut [u8], code: i8) {
    let (words, mut number) = text.split_at_mut(UNKNOWN.len());
    words.copy_from_slice(UNKNOWN);
    if code < 0 {
        number[0] = b'-';
        number = number.split_at_mut(1).1;
    }
    let mut rest = code.unsigned_abs();
    let mut digits = if rest == 0 { 1 } else { rest.ilog10() as usize + 1 };
    while digits > 0 {
        digits -= 1;
        number[digits] = b'0' + rest % 10;
        rest /= 10;
    }
}
