//! Tests of rucx across transports and processes.
