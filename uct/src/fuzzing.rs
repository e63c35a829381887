//! What the fuzz targets need of this crate's insides.

use std::os::fd::{AsFd, BorrowedFd};

use crate::Lane;
pub use crate::connect::fuzzing::hello;
use crate::lane::Kind;
pub use crate::shm::fuzzing::{Layout, OpenLane};

/// The connection of a TCP lane, for writing what the lane never would.
pub fn socket_of(lane: &Lane) -> Option<BorrowedFd<'_>> {
    if let Kind::Tcp(lane) = &lane.0 { Some(lane.socket.as_fd()) } else { None }
}
