//! A stream of bytes, in which a message is as many as were sent at once.

use anyhow::{Result, ensure};

use super::Traffic;
use super::api::Reading;
use super::buffers::{FAULT, Message, Room, Rooms, Sends, byte_at};
use super::link::Link;
use crate::params::Params;

pub struct Streamed<'a, M: Message, R: Room> {
    link: &'a Link,
    size: usize,
    /// With `-r recv_data`: how many bytes have been taken beyond the last whole message.
    taken: Option<usize>,
    sends: Sends<'a, M>,
    rooms: Rooms<R>,
    posted: Option<Reading<R>>,
}

impl<'a, M: Message, R: Room> Streamed<'a, M, R> {
    pub fn new(link: &'a Link, params: &Params) -> Self {
        let (size, taken) = (params.size(), params.takes_stream_data.then_some(0));
        Self { link, size, taken, sends: Sends::new(link, params), rooms: Rooms::new(params), posted: None }
    }

    /// Returns what is left of `taken` after one message.
    fn take_message(&self, mut taken: usize) -> Result<usize> {
        while taken < self.size {
            let bytes = self.link.wait_for(|| self.link.endpoint.try_stream_take().transpose())??;
            ensure!(bytes.first() == Some(&byte_at(taken)), "the stream arrived damaged; {FAULT}");
            taken += bytes.len();
        }
        Ok(taken - self.size)
    }
}

impl<M: Message, R: Room> Traffic for Streamed<'_, M, R> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        self.sends.start(|message| self.link.endpoint.start_stream_send(message))
    }

    fn finish_sends(&mut self) -> Result<()> {
        self.sends.finish()
    }

    #[inline(always)]
    fn expect(&mut self) {
        if self.taken.is_none() {
            self.posted = Some(self.link.endpoint.start_stream_receive_exact(self.rooms.take()));
        }
    }

    #[inline(always)]
    fn receive(&mut self) -> Result<()> {
        if let Some(taken) = self.taken {
            return self.take_message(taken).map(|rest| self.taken = Some(rest));
        }
        let reading = self.posted.take().expect("a message is expected");
        self.link.wait_until(|| reading.is_done())?;
        let (result, room) = reading.wait();
        self.rooms.put_back(room, result?)
    }

    fn check_data(&mut self, _: u64) -> Result<()> {
        self.rooms.check_and_wipe()
    }
}
