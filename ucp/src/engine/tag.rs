//! Brings tagged messages and receives together.

use rucx_ucs::arch;
use rucx_ucs::pool::Key;
use rucx_uct::{Flow, LinkId};
use smallvec::SmallVec;

use super::hoard::Hoard;
use super::inbound::Purpose;
use super::inbox::Inbox;
use super::wire::{Control, Offer, kind};
use super::{Core, Engine};
use crate::Status;
use crate::raw::{Pattern, Request, TagInfo};

/// The data of a message that has not been received yet.
pub enum Body {
    Bytes(SmallVec<[u8; 24]>),
    /// It is with this inbound transfer, or still at the sender, and has this length.
    Transfer(Key, usize),
}

impl Body {
    pub fn len(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Transfer(_, len) => *len,
        }
    }
}

/// A tagged message that no receive has matched.
pub struct Waiting {
    pub body: Body,
    pub from: LinkId,
    /// By the engine's clock.
    pub since: u32,
}

impl Core {
    /// Completes `receive` with a whole message.
    #[inline(always)]
    pub(super) fn deliver(&mut self, tag: u64, message: &[u8], receive: Request) -> Flow {
        if let Some(place) = receive.place(0, message.len()) {
            receive.accept(TagInfo { tag, len: message.len() });
            // SAFETY: the buffer is ours until the receive completes, and no message comes from it.
            unsafe { arch::copy(message, place.as_ptr()) };
            self.complete(receive, Status::OK);
        } else {
            self.deliver_otherwise(tag, message, receive);
        }
        self.flow_after_receive()
    }

    #[inline(never)]
    fn deliver_otherwise(&mut self, tag: u64, message: &[u8], receive: Request) {
        let status = if receive.accept(TagInfo { tag, len: message.len() }) {
            receive.write(0, message, self.on_async_thread);
            Status::OK
        } else {
            Status::MESSAGE_TRUNCATED
        };
        self.complete(receive, status);
    }
}

impl Inbox<'_> {
    pub(super) fn tag(&mut self, tag: u64, message: &[u8]) -> Flow {
        self.peer.last_tag.set(tag);
        if let Some(receive) = self.core.posted.take(tag) {
            return self.core.deliver(tag, message, receive);
        }
        self.keep_unexpected(tag, Body::Bytes(SmallVec::from_slice(message)));
        self.core.hoard_from(self.link, self.peer, message.len());
        Flow::More
    }

    #[inline(always)]
    fn keep_unexpected(&mut self, tag: u64, body: Body) {
        self.core.unexpected.push(tag, Waiting { body, from: self.link, since: self.core.clock });
    }

    pub(super) fn tag_offer(&mut self, tag: u64, payload: &[u8]) -> Option<Flow> {
        let key = self.open_transfer(payload, Purpose::Tag)?;
        self.peer.last_tag.set(tag);
        match self.core.posted.take(tag) {
            Some(receive) => self.core.attach(self.link, Some(self.peer), key, tag, receive),
            // Not even an envelope can be kept. Its send has not completed, so it can still fail.
            None if !self.core.inbound[key].offer.has(Offer::EAGER) && self.core.admit().is_err() => {
                let refused = self.core.inbound.remove(key)?.offer.key.get();
                self.core.steer(self.link, self.peer, Control::with_status(kind::DONE, refused, Status::NO_MEMORY));
            }
            None => {
                let transfer = &mut self.core.inbound[key];
                let len = transfer.len;
                if transfer.start_holding() {
                    self.core.hoard_from(self.link, self.peer, len);
                }
                self.keep_unexpected(tag, Body::Transfer(key, len));
                self.allow_withdrawal(key);
            }
        }
        // An empty eager message has no data to wait for.
        self.check_arrival(key)
    }
}

impl Engine {
    #[inline(never)]
    pub fn receive_or_post(&mut self, pattern: Pattern, receive: Request) -> Status {
        if let Some((tag, body)) = self.take_message(pattern) {
            return self.receive(tag, body, receive);
        } else if let Err(status) = self.core.admit() {
            return self.refuse(receive, status);
        }
        self.core.posted.push(receive);
        Status::IN_PROGRESS
    }

    /// The oldest unexpected message that `pattern` accepts, with its tag.
    pub fn next_message(&mut self, pattern: Pattern) -> Option<(u64, &Body)> {
        let Core { unexpected, inbound, .. } = &mut self.core;
        while unexpected.peek(pattern)?.1.is_withdrawn(inbound) {
            unexpected.take(pattern);
        }
        unexpected.peek(pattern).map(|(tag, message)| (*tag, &message.body))
    }

    /// Like [`Engine::next_message`], for telling the program.
    pub fn peek_message(&mut self, pattern: Pattern) -> Option<TagInfo> {
        let (tag, body) = self.next_message(pattern)?;
        let len = body.len();
        if let Body::Transfer(key, _) = *body {
            self.reveal(key);
        }
        Some(TagInfo { tag, len })
    }

    /// Takes what [`Engine::next_message`] would give.
    #[inline(always)]
    pub fn take_message(&mut self, pattern: Pattern) -> Option<(u64, Body)> {
        loop {
            match self.core.unexpected.take(pattern)? {
                (_, message) if message.is_withdrawn(&self.core.inbound) => {}
                (tag, Waiting { body, .. }) => {
                    if let Body::Transfer(key, _) = body {
                        self.reveal(key);
                    }
                    return Some((tag, body));
                }
            }
        }
    }

    /// Gives a message that has been waiting to `receive`.
    #[inline(always)]
    pub fn receive(&mut self, tag: u64, body: Body, receive: Request) -> Status {
        self.call(receive, |engine| {
            match body {
                Body::Bytes(bytes) => {
                    engine.core.hoard.release(Hoard::cost(bytes.len()));
                    engine.core.deliver(tag, &bytes, receive);
                }
                Body::Transfer(key, _) => {
                    receive.set_since(engine.core.clock);
                    let id = engine.core.inbound[key].link;
                    let peer = engine.node.link(id).map(|link| &mut link.state);
                    engine.core.attach(id, peer, key, tag, receive);
                    engine.start(id);
                }
            }
            engine.relax();
        })
    }

    /// Gives bytes that the caller has been holding to `receive`.
    pub fn receive_bytes(&mut self, bytes: &[u8], receive: Request) -> Status {
        self.call(receive, |engine| _ = engine.core.deliver(0, bytes, receive))
    }
}
