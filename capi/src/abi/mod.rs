//! The types and constants of UCX 1.22's C ABI, under their C names.
//!
//! - The C headers are generated from these files, so a declaration stands after those that it uses.
//! - Nothing here has an invalid bit pattern: callers leave garbage in the fields that their mask does not name.
//! - Callers built for an older version pass shorter structs. Read one field at a time, through the raw pointer.
//! - `#[doc(alias)]` gives a type's C tag. C++ mangles tags into names, so they are part of the ABI.
//! - A type with a `CamelCase` name has no name in C, and is written out where it is used.

#![allow(non_camel_case_types)]

/// Declares a C enum as an integer type and constants.
///
/// `enum NAME` has only a tag in C, `type NAME` is a typedef, and a bare `enum` has no name.
/// The type after the colon is that of the constants, chosen to suit the field that holds them.
macro_rules! c_enum {
    ($(#[$doc:meta])* enum : $value:ty { $($(#[$constant_doc:meta])* $constant:ident = $number:expr,)* }) => {
        $(#[allow(missing_docs)] $(#[$constant_doc])* pub const $constant: $value = $number;)*
    };
    ($(#[$doc:meta])* type $name:ident : Status $constants:tt) => {
        $(#[$doc])* pub type $name = Status;
        c_enum! { enum : Status $constants }
    };
    ($(#[$doc:meta])* type $name:ident : $value:ty { $($constants:tt)* }) => {
        c_enum! { $(#[$doc])* enum $name: $value { $($constants)* } }
    };
    ($(#[$doc:meta])* enum $name:ident : $value:ty { $($constants:tt)* }) => {
        $(#[$doc])* pub type $name = std::ffi::c_uint;
        c_enum! { enum : $value { $($constants)* } }
    };
}

/// Declares structs that C knows only by their tags.
macro_rules! opaque {
    ($($name:ident),* $(,)?) => {$(
        /// What a handle points at, as far as C knows.
        #[repr(C)]
        pub struct $name {
            _opaque: [u8; 0],
        }
    )*};
}

mod am;
mod atomic;
mod config;
mod context;
mod cpu_set;
mod datatype;
mod device;
mod endpoint;
mod handles;
#[cfg(test)]
mod layout_tests;
mod listener;
mod memory;
mod memory_events;
mod memory_type;
mod request;
mod status;
mod stream;
mod tag;
mod thread_mode;
mod version;
mod worker;

pub use am::*;
pub use atomic::*;
pub use config::*;
pub use context::*;
pub use cpu_set::*;
pub use datatype::*;
pub use device::*;
pub use endpoint::*;
pub use handles::*;
pub use listener::*;
pub use memory::*;
pub use memory_events::*;
pub use memory_type::*;
pub use request::*;
pub use status::*;
pub use stream::*;
pub use tag::*;
pub use thread_mode::*;
pub use version::*;
pub use worker::*;
