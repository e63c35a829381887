//! The buffers of a test, whole or in pieces, and the operations that have them.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use rucx_ucp::{Gather, Part, Pieces, Scatter};

use super::api::{Counted, Sendable, Sending};
use super::link::Link;
use crate::params::Params;

/// Each posted receive owns a buffer. With many more bytes than this in rotation, a test would measure cache misses.
const RECEIVE_BYTES: usize = 256 << 10;
pub const FAULT: &str = "please report this fault of rucx";

/// It is never zero, and its period is a prime, so that a missing or misplaced part shows.
pub fn byte_at(index: usize) -> u8 {
    (index % 251) as u8 + 1
}

/// What both sides send.
pub fn contents(params: &Params) -> Vec<u8> {
    (0..params.size()).map(byte_at).collect()
}

pub trait Message: Gather + Clone + Sendable {
    fn new(bytes: &[u8], params: &Params) -> Self;
}

impl Message for Counted<[u8]> {
    fn new(bytes: &[u8], _: &Params) -> Self {
        bytes.into()
    }
}

impl Message for Pieces<Counted<Part>> {
    fn new(mut bytes: &[u8], params: &Params) -> Self {
        let fill = |mut part: Part| {
            let len = part.len();
            part.copy_from_slice(bytes.split_off(..len).expect("the sizes add up"));
            part.into()
        };
        Self(<Pieces<Part> as Room>::new(params).0.into_iter().map(fill).collect())
    }
}

pub trait Room: Scatter + Send {
    fn new(params: &Params) -> Self;
    fn pieces(&mut self) -> impl Iterator<Item = &mut [u8]>;
}

impl Room for Vec<u8> {
    fn new(params: &Params) -> Self {
        vec![0; params.size()]
    }

    fn pieces(&mut self) -> impl Iterator<Item = &mut [u8]> {
        std::iter::once(&mut self[..])
    }
}

impl Room for Pieces<Part> {
    fn new(params: &Params) -> Self {
        Self::cut(vec![0; params.extent()], params.places()).expect("the places ascend")
    }

    fn pieces(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.0.iter_mut().map(|part| &mut part[..])
    }
}

/// The message, and its sends that are incomplete.
pub struct Sends<'a, M: Message> {
    link: &'a Link,
    pub message: M,
    window: usize,
    incomplete: VecDeque<Sending<M>>,
}

impl<'a, M: Message> Sends<'a, M> {
    pub fn new(link: &'a Link, params: &Params) -> Self {
        let message = M::new(&contents(params), params);
        Self { link, message, window: params.window, incomplete: VecDeque::new() }
    }

    /// Starts one more, once the window has room.
    #[inline(always)]
    pub fn start(&mut self, start: impl FnOnce(M) -> Sending<M>) -> Result<()> {
        if self.incomplete.len() == self.window {
            self.finish_oldest()?;
        }
        let sending = start(self.message.clone());
        if sending.is_done() {
            sending.wait().0?;
        } else {
            self.incomplete.push_back(sending);
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        (0..self.incomplete.len()).try_for_each(|_| self.finish_oldest())
    }

    #[inline(never)]
    fn finish_oldest(&mut self) -> Result<()> {
        let Some(sending) = self.incomplete.pop_front() else { return Ok(()) };
        self.link.wait_until(|| sending.is_done())?;
        Ok(sending.wait().0?)
    }
}

/// The idle buffers of a side that receives.
pub struct Rooms<R> {
    size: usize,
    /// How many there are in all.
    pub count: usize,
    filled: Vec<R>,
    wiped: Vec<R>,
}

impl<R: Room> Rooms<R> {
    pub fn new(params: &Params) -> Self {
        let count = (RECEIVE_BYTES / params.extent().max(1)).max(2).min(params.window);
        let wiped = (0..count).map(|_| R::new(params)).collect();
        Self { size: params.size(), count, filled: Vec::new(), wiped }
    }

    #[inline(always)]
    pub fn take(&mut self) -> R {
        self.filled.pop().or_else(|| self.wiped.pop()).expect("the window has a buffer for each")
    }

    /// Takes back one into which `arrived` bytes have come.
    #[inline(always)]
    pub fn put_back(&mut self, room: R, arrived: usize) -> Result<()> {
        self.filled.push(room);
        ensure!(arrived == self.size, "a message of {} bytes arrived with {arrived}; {FAULT}", self.size);
        Ok(())
    }

    pub fn check_and_wipe(&mut self) -> Result<()> {
        for mut room in self.filled.drain(..) {
            let is_intact = room.pieces().flatten().map(|byte| *byte).eq((0..self.size).map(byte_at));
            ensure!(is_intact, "a message of {} bytes arrived damaged; {FAULT}", self.size);
            room.pieces().for_each(|piece| piece.fill(0));
            self.wiped.push(room);
        }
        Ok(())
    }
}
