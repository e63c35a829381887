//! The names of enum values, which clients print and parse.
//!
//! A program that imports one of these arrays holds a copy of it, so their lengths are part of the ABI.

use super::{NO_TEXT, StaticText, text};

/// The name of each `ucs_memory_type_t`, then NULL.
#[unsafe(no_mangle)]
pub static ucs_memory_type_names: [StaticText; 12] = [
    text(c"host"),
    text(c"cuda"),
    text(c"cuda-managed"),
    text(c"rocm"),
    text(c"rocm-managed"),
    text(c"rdma"),
    text(c"ze-host"),
    text(c"ze-device"),
    text(c"ze-managed"),
    text(c"gaudi"),
    text(c"unknown"),
    NO_TEXT,
];

/// A few words on each `ucs_memory_type_t`.
#[unsafe(no_mangle)]
pub static ucs_memory_type_descs: [StaticText; 11] = [
    text(c"host memory"),
    text(c"CUDA device memory"),
    text(c"CUDA managed memory"),
    text(c"ROCm device memory"),
    text(c"ROCm managed memory"),
    text(c"memory on an RDMA adapter"),
    text(c"Level Zero host memory"),
    text(c"Level Zero device memory"),
    text(c"Level Zero managed memory"),
    text(c"Gaudi device memory"),
    text(c"unknown"),
];

/// The name of each `ucs_thread_mode_t`.
#[unsafe(no_mangle)]
pub static ucs_thread_mode_names: [StaticText; 3] = [text(c"single"), text(c"serialized"), text(c"multi")];

/// The name of each `ucs_async_mode_t`, then NULL.
#[unsafe(no_mangle)]
pub static ucs_async_mode_names: [StaticText; 5] =
    [text(c"signal"), text(c"thread_spinlock"), text(c"thread_mutex"), text(c"poll"), NO_TEXT];

/// The name of each `ucs_log_level_t`, with NULL for `UCS_LOG_LEVEL_LAST`.
#[unsafe(no_mangle)]
pub static ucs_log_level_names: [StaticText; 14] = [
    text(c"FATAL"),
    text(c"ERROR"),
    text(c"WARN"),
    text(c"DIAG"),
    text(c"INFO"),
    text(c"DEBUG"),
    text(c"TRACE"),
    text(c"REQ"),
    text(c"DATA"),
    text(c"ASYNC"),
    text(c"FUNC"),
    text(c"POLL"),
    NO_TEXT,
    text(c"PRINT"),
];

/// The name of each way to profile, then NULL.
#[unsafe(no_mangle)]
pub static ucs_profile_mode_names: [StaticText; 3] = [text(c"accum"), text(c"log"), NO_TEXT];
