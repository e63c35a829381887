//! The protocols of rucx and their Rust API: tagged messages over any transport.
