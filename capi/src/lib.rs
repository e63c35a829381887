//! UCX's C ABI on rucx. The exports translate to and from the Rust API, and hold no logic of their own.
//!
//! The headers in `include/` take each export's prototype and doc comment from its definition, in any module.
//! After changing either, run `UPDATE_HEADERS=1 cargo test -p rucx-capi --test headers`.

pub mod abi;
mod library;
mod ucm;
mod ucp;
mod ucs;
mod uct;
mod unsupported;

#[global_allocator]
static ALLOCATOR: rucx_ucs::cushion::Allocator = rucx_ucs::cushion::Allocator;
