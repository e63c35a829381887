//! UCX's C ABI on rucx.
