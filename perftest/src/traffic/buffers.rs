//! The buffers of a test, whole or in pieces, and the operations that have them.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use rucx_ucp::{Gather, Pieces, Scatter};

use super::api::{Bytes, Sendable, Sending};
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
    fn new(bytes: &[u8], sizes: &[usize]) -> Self;
}

impl Message for Bytes {
    fn new(bytes: &[u8], _: &[usize]) -> Self {
        bytes.into()
    }
}

impl Message for Pieces<Bytes> {
    fn new(mut bytes: &[u8], sizes: &[usize]) -> Self {
        Self(sizes.iter().map(|&size| bytes.split_off(..size).expect("the sizes add up").into()).collect())
    }
}

pub trait Room: Scatter + Send {
    fn new(sizes: &[usize]) -> Self;
    fn pieces(&mut self) -> &mut [Vec<u8>];
}

impl Room for Vec<u8> {
    fn new(sizes: &[usize]) -> Self {
        vec![0; sizes.iter().sum()]
    }

    fn pieces(&mut self) -> &mut [Vec<u8>] {
        std::slice::from_mut(self)
    }
}

impl Room for Pieces<Vec<u8>> {
    fn new(sizes: &[usize]) -> Self {
        Self(sizes.iter().map(|&size| vec![0; size]).collect())
    }

    fn pieces(&mut self) -> &mut [Vec<u8>] {
        &mut self.0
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
        let message = M::new(&contents(params), &params.sizes);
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
        let count = (RECEIVE_BYTES / params.size().max(1)).max(2).min(params.window);
        let wiped = (0..count).map(|_| R::new(&params.sizes)).collect();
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
            let is_intact = room.pieces().iter().flatten().copied().eq((0..self.size).map(byte_at));
            ensure!(is_intact, "a message of {} bytes arrived damaged; {FAULT}", self.size);
            room.pieces().iter_mut().for_each(|piece| piece.fill(0));
            self.wiped.push(room);
        }
        Ok(())
    }
}
