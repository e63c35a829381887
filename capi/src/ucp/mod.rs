//! The calls of `ucp.h` and `ucp_compat.h`.
//!
//! Each has the same demand, so their `Safety` sections only refer to it: *UCX's rules*. Handles are live and used as
//! the worker's thread mode allows, a parameter struct holds the fields that its mask names, and a buffer stays valid
//! until its operation completes.

/// A field of a parameter struct, if `mask` has its bit. Other fields may be garbage, or beyond an older struct's end.
macro_rules! field {
    ($params:ident . $($field:ident).+ if $bit:expr) => {
        field!($params.$($field).+ if (*$params).field_mask, $bit)
    };
    ($params:ident . $($field:ident).+ if $mask:expr, $bit:expr) => {
        if $mask & $bit != 0 { Some((*$params).$($field).+) } else { None }
    };
}

/// Fills each field of an attribute struct that its mask asks for.
macro_rules! report {
    ($attr:ident { $($field:ident if $bit:expr => $value:expr,)* }) => {
        $(if (*$attr).field_mask & $bit != 0 { (&raw mut (*$attr).$field).write($value) })*
    };
}

mod active;
mod atomic;
mod config;
mod context;
mod datatype;
mod endpoint;
mod flush;
pub mod listener;
mod memory;
mod operation;
mod request;
mod rma;
mod sleep;
mod stream;
mod tag;
mod text;
mod worker;

use rucx_ucp::{Error, Result, Status};

/// A C caller gets only a status, so the explanation goes to the log.
#[cold]
fn logged(error: Error) -> Status {
    rucx_ucs::logging::init();
    log::error!("{error}");
    error.status
}

fn status_of(result: Result<()>) -> Status {
    result.map_or_else(logged, |()| Status::OK)
}

#[cold]
fn invalid(message: impl Into<String>) -> Error {
    Error::new(Status::INVALID_PARAM, message)
}
