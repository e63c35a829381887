//! Tagged messages.

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use rucx_ucp::{Pattern, Receiving, Sending};

use super::Traffic;
use crate::link::Link;
use crate::params::Params;

const TAG: u64 = 0x100;
/// Each posted receive owns a buffer. With many more bytes than this in rotation, a test would measure cache misses.
const RECEIVE_BYTES: usize = 256 << 10;

pub struct Tagged<'a, const SYNCHRONOUS: bool> {
    link: &'a Link,
    /// What both sides send. It has no zero, and its period is a prime, so that a missing or misplaced part shows.
    message: Rc<[u8]>,
    window: usize,
    receive_window: usize,
    pattern: Pattern,
    unexpected: bool,
    sends: VecDeque<Sending<Rc<[u8]>>>,
    receives: VecDeque<Receiving<Vec<u8>>>,
    /// Idle buffers that hold a message, and those that do not.
    filled: Vec<Vec<u8>>,
    wiped: Vec<Vec<u8>>,
}

impl<'a, const SYNCHRONOUS: bool> Tagged<'a, SYNCHRONOUS> {
    pub fn new(link: &'a Link, params: &Params) -> Self {
        let receive_window = (RECEIVE_BYTES / params.size.max(1)).max(2).min(params.window);
        Self {
            link,
            message: (0..params.size).map(|index| (index % 251) as u8 + 1).collect(),
            window: params.window,
            receive_window,
            pattern: if params.wildcard { Pattern::ANY } else { TAG.into() },
            unexpected: params.unexpected,
            sends: VecDeque::new(),
            receives: VecDeque::new(),
            filled: Vec::new(),
            wiped: vec![vec![0; params.size]; receive_window],
        }
    }

    #[inline(always)]
    fn post_receive(&mut self) {
        let buffer = self.filled.pop().or_else(|| self.wiped.pop()).expect("the window has a buffer for each");
        self.receives.push_back(self.link.worker().start_receive(self.pattern, buffer));
    }

    #[inline(never)]
    fn finish_oldest_send(&mut self) -> Result<()> {
        self.sends.pop_front().map_or(Ok(()), |sending| Ok(sending.wait().0?))
    }
}

impl<const SYNCHRONOUS: bool> Traffic for Tagged<'_, SYNCHRONOUS> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        if self.sends.len() == self.window {
            self.finish_oldest_send()?;
        }
        let (endpoint, message) = (&self.link.endpoint, Rc::clone(&self.message));
        let sending =
            if SYNCHRONOUS { endpoint.start_send_sync(TAG, message) } else { endpoint.start_send(TAG, message) };
        if sending.is_done() {
            sending.wait().0?;
        } else {
            self.sends.push_back(sending);
        }
        Ok(())
    }

    fn finish_sends(&mut self) -> Result<()> {
        (0..self.sends.len()).try_for_each(|_| self.finish_oldest_send())
    }

    fn receive_window(&self) -> usize {
        self.receive_window
    }

    #[inline(always)]
    fn expect(&mut self) {
        if !self.unexpected {
            self.post_receive();
        }
    }

    #[inline(always)]
    fn receive(&mut self) -> Result<()> {
        if self.unexpected {
            self.link.wait_until(|| self.link.worker().peek(self.pattern).is_some())?;
            self.post_receive();
        }
        let oldest = self.receives.front().expect("a message is expected");
        self.link.wait_until(|| oldest.is_done())?;
        let (result, buffer) = self.receives.pop_front().expect("it is still there").wait();
        let (arrived, sent) = (result?.len, buffer.len());
        self.filled.push(buffer);
        ensure!(arrived == sent, "a message of {sent} bytes arrived with {arrived}; please report this fault of rucx");
        Ok(())
    }

    fn check_data(&mut self) -> Result<()> {
        for mut buffer in self.filled.drain(..) {
            if buffer[..] != self.message[..] {
                bail!("a message of {} bytes arrived damaged; please report this fault of rucx", buffer.len());
            }
            buffer.fill(0);
            self.wiped.push(buffer);
        }
        Ok(())
    }
}
