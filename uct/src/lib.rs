//! The transports of rucx: self, shared memory and TCP.
