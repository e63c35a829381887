//! Cuts a socket's bytes into frames.
//!
//! - Bytes are read into a buffer that all of a worker's connections share, and whole frames are delivered from it.
//! - The rest of a frame that is cut short is read straight to where the receiver wants it, or else into a buffer
//!   of this connection. Only a part of a header is ever carried over.

use std::io::IoSliceMut;
use std::ptr::NonNull;

use zerocopy::FromBytes;

use super::{FAREWELL, HEADER_LEN, Header, TcpLane};
use crate::link::Fault;
use crate::{Flow, Frame, Receiver};

/// From this size one more system call costs less than a copy out of the shared buffer.
const LARGE: usize = 16 << 10;
/// What is read ahead while frames are large: enough for their headers.
const LOOK_AHEAD: usize = 256;
const MAX_READS_IN_POLL: usize = 8;

struct Landing {
    header: Header,
    /// `None` for our own buffer.
    place: Option<NonNull<u8>>,
    arrived: usize,
}

/// See the [module](self).
#[derive(Default)]
pub struct Input {
    carried: [u8; HEADER_LEN],
    carried_len: usize,
    landing: Option<Landing>,
    buffer: Vec<u8>,
    frames_are_large: bool,
    /// How many have begun to arrive.
    pub frames: u64,
}

// SAFETY: a landing place is writable from any thread, by the promise of `Handler`.
unsafe impl Send for Input {}

impl Input {
    /// Delivers what `read` has, and returns a count of the reads that gave something.
    /// `read` gives `None` when it has nothing for now. Landing places are trusted as `Handler` describes.
    pub fn poll(
        &mut self,
        mut read: impl FnMut(&mut [IoSliceMut<'_>]) -> Result<Option<usize>, Fault>,
        shared: &mut [u8],
        receiver: &mut impl Receiver,
    ) -> Result<usize, Fault> {
        for reads in 0..MAX_READS_IN_POLL {
            let ahead = if self.frames_are_large { LOOK_AHEAD.min(shared.len()) } else { shared.len() };
            let carried = self.carried_len;
            shared[..HEADER_LEN].copy_from_slice(&self.carried);
            let rest = self.rest_of_landing();
            let expected = rest.len();
            let mut slices = [IoSliceMut::new(rest), IoSliceMut::new(&mut shared[carried..ahead])];
            let Some(count) = read(&mut slices[usize::from(expected == 0)..])? else { return Ok(reads) };

            let landed = count.min(expected);
            let mut enough = self.land(landed, receiver)?;
            let filled = carried + count - landed;
            enough |= self.split(&shared[..filled], receiver)?;
            // Small frames have filled all that was read ahead.
            self.frames_are_large &= filled < ahead || self.landing.as_ref().is_some_and(|it| it.header.len() >= LARGE);
            if filled < ahead || (enough && self.landing.is_none()) {
                return Ok(reads + 1);
            }
        }
        Ok(MAX_READS_IN_POLL)
    }

    fn rest_of_landing(&mut self) -> &mut [u8] {
        match self.landing {
            None => &mut [],
            Some(Landing { header, place: None, arrived }) => &mut self.buffer[arrived..header.len()],
            // SAFETY: the receiver gave this place for the frame's whole length.
            Some(Landing { header, place: Some(place), arrived }) => unsafe {
                std::slice::from_raw_parts_mut(place.add(arrived).as_ptr(), header.len() - arrived)
            },
        }
    }

    /// Takes note of `count` more bytes of the landing frame. Returns whether the receiver has had enough.
    fn land(&mut self, count: usize, receiver: &mut impl Receiver) -> Result<bool, Fault> {
        let complete = |landing: &mut Landing| {
            landing.arrived += count;
            landing.arrived == landing.header.len()
        };
        let Some(Landing { header, place, arrived }) = self.landing.take_if(complete) else { return Ok(false) };
        let (kind, word) = (header.kind, header.word.get());
        is_enough(match place {
            Some(_) => receiver.landed(kind, word, arrived),
            None => receiver.frame(Frame { kind, word, payload: &self.buffer[..arrived] }),
        })
    }

    /// Delivers the whole frames in `bytes`, and keeps the rest. Returns whether the receiver has had enough.
    fn split(&mut self, mut bytes: &[u8], receiver: &mut impl Receiver) -> Result<bool, Fault> {
        let mut enough = false;
        while let Ok((header, rest)) = Header::read_from_prefix(bytes) {
            let (kind, word, len) = (header.kind, header.word.get(), header.len());
            if kind == FAREWELL {
                return Err(Fault::Farewell);
            } else if len > TcpLane::MAX_PAYLOAD {
                return Err(Fault::Invalid);
            }
            self.frames += 1;
            self.frames_are_large |= len >= LARGE;
            if let Some((payload, rest)) = rest.split_at_checked(len) {
                enough |= is_enough(receiver.frame(Frame { kind, word, payload }))?;
                bytes = rest;
            } else {
                let place = receiver.landing(kind, word, len);
                if place.is_none() && self.buffer.len() < len {
                    self.buffer.resize(len, 0);
                }
                self.landing = Some(Landing { header, place, arrived: 0 });
                self.rest_of_landing()[..rest.len()].copy_from_slice(rest);
                self.land(rest.len(), receiver)?;
                bytes = &[];
            }
        }
        self.carried[..bytes.len()].copy_from_slice(bytes);
        self.carried_len = bytes.len();
        Ok(enough)
    }

    /// Frees the buffer, if it is not in use.
    pub fn trim(&mut self) {
        if self.landing.is_none() {
            self.buffer = Vec::new();
        }
    }
}

fn is_enough(flow: Flow) -> Result<bool, Fault> {
    if flow == Flow::Invalid { Err(Fault::Invalid) } else { Ok(flow == Flow::Enough) }
}
