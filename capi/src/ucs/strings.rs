//! Values to and from text, for clients' command lines and messages.

use std::ffi::{CStr, c_char};
use std::net::SocketAddr;

use libc::{sockaddr, sockaddr_in, sockaddr_in6};
use rucx_ucs::Status;
use rucx_ucs::settings::parse_size;

use crate::abi::*;

/// C's `UCS_MEMUNITS_AUTO`.
const AUTO: usize = usize::MAX - 1;

/// Reads a size such as `8k`, `inf` or `auto`.
///
/// # Safety
/// `text` ends in a null, and `size` is valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucs_str_to_memunits(text: *const c_char, size: *mut usize) -> ucs_status_t {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    let parsed = if text.eq_ignore_ascii_case("auto") { Ok(AUTO) } else { parse_size(text.trim()) };
    let Ok(parsed) = parsed else { return Status::INVALID_PARAM };
    // SAFETY: the caller's promise.
    unsafe { size.write(parsed) };
    Status::OK
}

/// Writes as much of an address and its port as fits into `text`, and returns that.
///
/// # Safety
/// `address` is null or as long as its family needs, and `text` has room for `capacity` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucs_sockaddr_str(
    address: *const sockaddr,
    text: *mut c_char,
    capacity: usize,
) -> *const c_char {
    // SAFETY: the caller's promise.
    let shown = match unsafe { address.as_ref() }.map(|address| i32::from(address.sa_family)) {
        None => "<null>".to_owned(),
        Some(family) => {
            let len = if family == libc::AF_INET6 { size_of::<sockaddr_in6>() } else { size_of::<sockaddr_in>() };
            // SAFETY: no family's address is shorter than `sockaddr_in`, which is as long as `sockaddr`.
            match unsafe { crate::ucp::listener::from_c(ucs_sock_addr_t { addr: address, addrlen: len as _ }) } {
                Ok(SocketAddr::V4(address)) => address.to_string(),
                Ok(SocketAddr::V6(address)) => format!("{}%{:x}:{}", address.ip(), address.scope_id(), address.port()),
                Err(_) => "<invalid address family>".to_owned(),
            }
        }
    };
    if let Some(room) = capacity.checked_sub(1) {
        let len = shown.len().min(room);
        // SAFETY: the copy and its null fit.
        unsafe {
            text.copy_from_nonoverlapping(shown.as_ptr().cast(), len);
            text.add(len).write(0);
        }
    }
    text
}
