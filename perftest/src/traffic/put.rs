//! Puts. In a ping-pong, a side learns of one from the last byte of its region, which each put changes.

use anyhow::{Result, ensure};
use rucx_ucp::Region;

use super::Traffic;
use super::api::RemoteKey;
use super::buffers::{FAULT, Message, Sends, contents};
use super::link::Link;
use crate::link::Role;
use crate::params::Params;
use crate::pattern::Pattern;

pub struct Puts<'a, M: Message> {
    link: &'a Link,
    region: Region,
    key: RemoteKey,
    sends: Sends<'a, M>,
    /// In a ping-pong, the message that takes turns with that of `sends`.
    other: Option<M>,
    /// What the last put that has arrived left in the region.
    contents: Vec<u8>,
}

impl<'a, M: Message> Puts<'a, M> {
    pub fn new(link: &'a Link, params: &Params) -> Result<Self> {
        let ((region, key), mut contents) = (link.swap_regions(params.size())?, contents(params));
        let other = (params.test.pattern == Pattern::PingPong).then(|| {
            turn_over(&mut contents);
            M::new(&contents, params)
        });
        Ok(Self { link, region, key, sends: Sends::new(link, params), other, contents })
    }
}

/// Makes one message of a ping-pong into the other, and returns its last byte, which is never zero.
fn turn_over(contents: &mut [u8]) -> u8 {
    let last = contents.last_mut().expect("a ping-pong of puts has a byte");
    *last = !*last;
    *last
}

impl<M: Message> Traffic for Puts<'_, M> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        self.sends.start(|message| self.key.start_put(0, message))?;
        if let Some(other) = &mut self.other {
            std::mem::swap(other, &mut self.sends.message);
        }
        Ok(())
    }

    fn finish_sends(&mut self) -> Result<()> {
        self.sends.finish()?;
        Ok(self.link.endpoint.start_flush().wait()?)
    }

    fn has_passive_target(&self) -> bool {
        self.other.is_none()
    }

    #[inline(always)]
    fn receive(&mut self) -> Result<()> {
        if self.has_passive_target() {
            return Ok(());
        }
        let (awaited, last, mut seen) = (turn_over(&mut self.contents), self.contents.len() - 1, [0]);
        self.link.poll_until(|| self.region.read(last, &mut seen).is_ok() && seen == [awaited])
    }

    fn check_data(&mut self, iterations: u64) -> Result<()> {
        if iterations == 0 || (self.has_passive_target() && self.link.side.role == Role::Initiator) {
            return Ok(());
        }
        let mut found = vec![0; self.contents.len()];
        self.region.read(0, &mut found)?;
        ensure!(found == self.contents, "a put of {} bytes arrived damaged; {FAULT}", found.len());
        Ok(())
    }
}
