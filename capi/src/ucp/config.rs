//! Settings.

use std::ffi::c_char;

use libc::FILE;
use rucx_ucp::Settings;
use rucx_ucs::settings::PrintFlags;

use super::{invalid, status_of, text};
use crate::abi::*;

/// Reads the settings from the environment, where `PREFIX_UCX_X` overrides `UCX_X`. As in UCX, `filename` is unused.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_config_read(
    env_prefix: *const c_char,
    filename: *const c_char,
    config_p: *mut *mut ucp_config_t,
) -> ucs_status_t {
    let _ = filename;
    // SAFETY: the caller's promise.
    unsafe {
        let settings = Settings::from_env(text::from_c(env_prefix).as_deref().filter(|prefix| !prefix.is_empty()));
        status_of(settings.map(|settings| config_p.write(Box::into_raw(Box::new(settings)).cast())))
    }
}

/// Frees a set of settings.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_config_release(config: *mut ucp_config_t) {
    // SAFETY: `ucp_config_read` made the box.
    drop(unsafe { Box::from_raw(config.cast::<Settings>()) });
}

/// Changes one setting, named without `UCX_`.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_config_modify(
    config: *mut ucp_config_t,
    name: *const c_char,
    value: *const c_char,
) -> ucs_status_t {
    // SAFETY: the caller's promise.
    let (settings, name, value) = unsafe { (&mut *config.cast::<Settings>(), text::from_c(name), text::from_c(value)) };
    let given = name.zip(value).ok_or_else(|| invalid("ucp_config_modify needs a name and a value"));
    status_of(given.and_then(|(name, value)| settings.set(&name, &value)))
}

/// Lists the settings.
///
/// # Safety
/// UCX's rules.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucp_config_print(
    config: *const ucp_config_t,
    stream: *mut FILE,
    title: *const c_char,
    print_flags: ucs_config_print_flags_t,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (settings, title) = (&*config.cast::<Settings>(), text::from_c(title).unwrap_or_default());
        text::print(stream, &settings.print(&title, PrintFlags::from_bits_truncate(print_flags)));
    }
}
