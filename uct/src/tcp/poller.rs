//! Decides which sockets a progress call reads.
//!
//! - All are in one epoll set, but for the *favourite*: a connection that has had the traffic to itself is taken out
//!   and read directly, which saves a system call and the kernel's wake-up work on each message.
//! - When traffic stops, the set is handed to the async thread to watch, and the owner looks at it less often.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rucx_ucs::async_thread::note_refusal;
use rucx_ucs::pool::Slab;
use rustix::event::Timespec;
use rustix::event::epoll::{self, EventData, EventFlags};

use super::TcpLane;
use crate::lane::Kind;
use crate::{Link, LinkId};

const SHARED_BUFFER: usize = 64 << 10;
/// How many times in a row a connection must be the only one with input to become the favourite.
const STREAK: u32 = 8;
/// While there is a favourite, the others are looked at on one call in this many.
const OTHERS_EVERY: u32 = 16;

/// See the [module](self).
pub struct TcpPoller {
    epoll: OwnedFd,
    /// For reading into. Allocated with the first lane.
    pub shared: Vec<u8>,
    /// Whether the async thread watches the set.
    pub watched: bool,
    /// Whether anything was read since the node last cleared this.
    pub heard: bool,
    count: usize,
    favourite: Option<LinkId>,
    /// Lanes that are also watched for room to write.
    writers: Vec<LinkId>,
    last: Option<LinkId>,
    streak: u32,
    calls: u32,
}

impl TcpPoller {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            shared: Vec::new(),
            watched: false,
            heard: false,
            count: 0,
            favourite: None,
            writers: Vec::new(),
            last: None,
            streak: 0,
            calls: u32::MAX - 1000,
        })
    }

    /// How many lanes there are.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, link: LinkId, lane: &TcpLane) -> io::Result<()> {
        self.register(link, lane)?;
        self.count += 1;
        if self.shared.is_empty() {
            self.shared = vec![0; SHARED_BUFFER];
        }
        Ok(())
    }

    fn register(&self, link: LinkId, lane: &TcpLane) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, &lane.socket, EventData::new_u64(link.to_bits()), EventFlags::IN)?)
    }

    pub fn remove(&mut self, link: LinkId, lane: &TcpLane) {
        self.count -= 1;
        self.writers.retain(|&writer| writer != link);
        if self.favourite.take_if(|favourite| *favourite == link).is_none() {
            let _ = epoll::delete(&self.epoll, &lane.socket);
        }
    }

    /// Notes that there has been input. Returns whether that ends the watch by the epoll set `watcher`.
    pub fn take_back_from(&mut self, watcher: impl AsFd) -> bool {
        self.heard = true;
        std::mem::take(&mut self.watched) && epoll::delete(watcher, &self.epoll).is_ok()
    }

    /// Puts the favourite back in the set. Returns whether the set now has every lane.
    pub fn drop_favourite<T>(&mut self, links: &Slab<Link<T>>) -> bool {
        self.streak = 0;
        self.favourite = self.favourite.filter(|&link| self.register(link, lane(links, link)).is_err());
        self.favourite.is_none()
    }

    /// Makes the set readable when `link` has room to write, until the next look at it.
    pub fn want_room<T>(&mut self, links: &Slab<Link<T>>, link: LinkId) {
        self.watch_for(links, link, EventFlags::IN | EventFlags::OUT);
        self.writers.push(link);
    }

    fn watch_for<T>(&self, links: &Slab<Link<T>>, link: LinkId, events: EventFlags) {
        let socket = &lane(links, link).socket;
        note_refusal(epoll::modify(&self.epoll, socket, EventData::new_u64(link.to_bits()), events));
    }

    /// The lanes that are worth a read now.
    pub fn ready<T>(&mut self, links: &Slab<Link<T>>, ready: &mut Vec<LinkId>) {
        while let Some(writer) = self.writers.pop() {
            self.watch_for(links, writer, EventFlags::IN);
        }
        self.calls = self.calls.wrapping_add(1);
        ready.extend(self.favourite);
        if self.favourite.is_some() && (self.count == 1 || !self.calls.is_multiple_of(OTHERS_EVERY)) {
            return;
        }
        let mut events = [MaybeUninit::uninit(); 64];
        let Ok((events @ [_, ..], _)) = epoll::wait(&self.epoll, &mut events, Some(&Timespec::default())) else {
            return;
        };
        ready.extend(events.iter().map(|event| LinkId::from_bits(event.data.u64())));
        match ready[..] {
            [only] if self.last.replace(only) == Some(only) && !self.watched => {
                self.streak += 1;
                if self.streak >= STREAK && epoll::delete(&self.epoll, &lane(links, only).socket).is_ok() {
                    self.favourite = Some(only);
                }
            }
            _ => _ = self.drop_favourite(links),
        }
    }
}

impl AsFd for TcpPoller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}

fn lane<T>(links: &Slab<Link<T>>, link: LinkId) -> &TcpLane {
    let Kind::Tcp(lane) = &links[link].lane.0 else { unreachable!("the set has only TCP lanes") };
    lane
}
