//! Gets.

use std::collections::VecDeque;

use anyhow::Result;
use rucx_ucp::Region;

use super::Traffic;
use super::api::{Reading, RemoteKey};
use super::buffers::{Room, Rooms, contents};
use super::link::Link;
use crate::params::Params;

pub struct Gets<'a, R: Room> {
    link: &'a Link,
    _region: Region,
    key: RemoteKey,
    rooms: Rooms<R>,
    incomplete: VecDeque<Reading<R>>,
}

impl<'a, R: Room> Gets<'a, R> {
    pub fn new(link: &'a Link, params: &Params) -> Result<Self> {
        let (region, key) = link.swap_regions(params.size())?;
        region.write(0, &contents(params))?;
        Ok(Self { link, _region: region, key, rooms: Rooms::new(params), incomplete: VecDeque::new() })
    }

    #[inline(always)]
    fn finish_oldest(&mut self) -> Result<()> {
        let Some(reading) = self.incomplete.pop_front() else { return Ok(()) };
        self.link.wait_until(|| reading.is_done())?;
        let (result, room) = reading.wait();
        self.rooms.put_back(room, result?)
    }
}

impl<R: Room> Traffic for Gets<'_, R> {
    #[inline(always)]
    fn send(&mut self) -> Result<()> {
        self.incomplete.push_back(self.key.start_get(0, self.rooms.take()));
        if self.incomplete.len() == self.rooms.count { self.finish_oldest() } else { Ok(()) }
    }

    fn finish_sends(&mut self) -> Result<()> {
        (0..self.incomplete.len()).try_for_each(|_| self.finish_oldest())
    }

    fn has_passive_target(&self) -> bool {
        true
    }

    fn check_data(&mut self, _: u64) -> Result<()> {
        self.rooms.check_and_wipe()
    }
}
