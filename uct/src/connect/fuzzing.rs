//! What the fuzz targets need of the handshake.

use std::net::SocketAddr;

use zerocopy::{FromZeros, IntoBytes};

use super::handshake::Hello;
use crate::Address;
use crate::address::MAGIC;

/// Where the worker at `to` listens, if it offers TCP, and a hello that it admits, from an identity of zeros.
pub fn hello(to: &Address) -> Option<(SocketAddr, Vec<u8>)> {
    let hello = Hello { magic: MAGIC, to: to.identity.id().0.into(), secret: to.secret, ..Hello::new_zeroed() };
    Some((*to.tcp.first()?, hello.as_bytes().to_vec()))
}
