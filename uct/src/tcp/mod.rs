//! TCP. Two workers share one connection, on which each frame is a [`Header`] and its payload.

mod input;
mod interface;
mod lane;
mod output;
mod poller;
mod silence;
#[cfg(test)]
mod tests;

pub(crate) use interface::Interface;
pub(crate) use lane::{TcpLane, configure, linger};
pub(crate) use poller::TcpPoller;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The kind of the last frame from a worker that is being destroyed.
const FAREWELL: u8 = crate::MAX_KIND + 1;
const HEADER_LEN: usize = size_of::<Header>();

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
struct Header {
    len: U32,
    kind: u8,
    spare: [u8; 3],
    word: U64,
}

impl Header {
    fn new(kind: u8, word: u64, len: usize) -> Self {
        Self { len: (len as u32).into(), kind, spare: [0; 3], word: word.into() }
    }

    fn len(&self) -> usize {
        self.len.get() as usize
    }
}
