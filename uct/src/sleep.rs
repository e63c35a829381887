//! What a worker's owner sleeps on.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{PollFd, PollFlags};

use crate::shm::Doorbell;

/// A descriptor that becomes readable when a node that has been [armed](crate::Node::arm) has work.
/// Any thread may use it.
pub struct Alarm {
    epoll: OwnedFd,
    doorbell: Arc<Doorbell>,
}

impl Alarm {
    pub(crate) fn new(doorbell: Arc<Doorbell>, others: [BorrowedFd<'_>; 2]) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for source in doorbell.eventfd().into_iter().chain(others) {
            epoll::add(&epoll, source, EventData::new_u64(0), EventFlags::IN)?;
        }
        Ok(Self { epoll, doorbell })
    }

    /// Wakes the owner, or else keeps it from its next sleep.
    pub fn signal(&self) {
        self.doorbell.wake();
    }

    /// Sleeps until the descriptor is readable.
    pub fn wait(&self) -> io::Result<()> {
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut [PollFd::new(self, PollFlags::IN)], None))?;
        Ok(())
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
