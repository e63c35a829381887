//! UCX's C ABI on rucx. The exports translate to and from the Rust API, and hold no logic of their own.

pub mod abi;
mod unsupported;
