//! The rucx and ucx_info commands.
