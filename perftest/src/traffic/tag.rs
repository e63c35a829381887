//! Tagged messages.

use std::collections::VecDeque;

use anyhow::Result;
use rucx_ucp::Pattern;

use super::Traffic;
use super::api::Receiving;
use super::buffers::{Message, Room, Rooms, Sends};
use super::link::Link;
use crate::params::Params;

const TAG: u64 = 0x100;

pub struct Tagged<'a, M: Message, R: Room, const SYNCHRONOUS: bool> {
    link: &'a Link,
    tag: u64,
    pattern: Pattern,
    unexpected: bool,
    sends: Sends<'a, M>,
    rooms: Rooms<R>,
    receives: VecDeque<Receiving<R>>,
}

impl<'a, M: Message, R: Room, const SYNCHRONOUS: bool> Tagged<'a, M, R, SYNCHRONOUS> {
    pub fn new(link: &'a Link, params: &Params) -> Self {
        let tag = link.tag(TAG);
        // A wildcard must not take another thread's messages.
        let wildcard =
            if params.shares_worker { Pattern { tag: link.tag(0), mask: Link::NUMBER_MASK } } else { Pattern::ANY };
        Self {
            link,
            tag,
            pattern: if params.wildcard { wildcard } else { tag.into() },
            unexpected: params.unexpected,
            sends: Sends::new(link, params),
            rooms: Rooms::new(params),
            receives: VecDeque::new(),
        }
    }

    #[inline(always)]
    fn post_receive(&mut self) {
        self.receives.push_back(self.link.worker().start_receive(self.pattern, self.rooms.take()));
    }
}

impl<M: Message, R: Room, const SYNCHRONOUS: bool> Traffic for Tagged<'_, M, R, SYNCHRONOUS> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        let endpoint = &self.link.endpoint;
        self.sends.start(|message| match SYNCHRONOUS {
            true => endpoint.start_send_sync(self.tag, message),
            false => endpoint.start_send(self.tag, message),
        })
    }

    fn finish_sends(&mut self) -> Result<()> {
        self.sends.finish()
    }

    fn receive_window(&self) -> usize {
        self.rooms.count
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
        let (result, room) = self.receives.pop_front().expect("it is still there").wait();
        self.rooms.put_back(room, result?.len)
    }

    fn check_data(&mut self, _: u64) -> Result<()> {
        self.rooms.check_and_wipe()
    }
}
