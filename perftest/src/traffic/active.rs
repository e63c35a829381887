//! Active messages.

use anyhow::{Result, ensure};
use rucx_ucp::ActiveSend;

use super::Traffic;
use super::api::Inbox;
use super::buffers::{FAULT, Message, Room, Rooms, Sends, byte_at};
use super::link::Link;
use crate::params::Params;

pub struct Active<'a, M: Message, R> {
    link: &'a Link,
    header: Vec<u8>,
    inbox: Inbox,
    sends: Sends<'a, M>,
    rooms: Rooms<R>,
}

impl<'a, M: Message, R: Room> Active<'a, M, R> {
    pub fn new(link: &'a Link, params: &Params) -> Self {
        let (header, inbox) = ((0..params.header_size).map(byte_at).collect(), link.worker().inbox(link.number));
        Self { link, header, inbox, sends: Sends::new(link, params), rooms: Rooms::new(params) }
    }
}

impl<M: Message, R: Room> Traffic for Active<'_, M, R> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        let send = ActiveSend { id: self.link.number, header: &self.header, wants_reply: false };
        self.sends.start(|message| self.link.endpoint.start_send_active(send, message))
    }

    fn finish_sends(&mut self) -> Result<()> {
        self.sends.finish()
    }

    #[inline(always)]
    fn receive(&mut self) -> Result<()> {
        let letter = self.link.wait_for(|| self.inbox.try_next())?;
        ensure!(letter.header == self.header, "a header arrived damaged; {FAULT}");
        let receiving = letter.payload.start_receive(self.rooms.take());
        self.link.wait_until(|| receiving.is_done())?;
        let (result, room) = receiving.wait();
        self.rooms.put_back(room, result?.len)
    }

    fn check_data(&mut self, _: u64) -> Result<()> {
        self.rooms.check_and_wipe()
    }
}
