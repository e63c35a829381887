//! Sorts arriving frames to their protocols.

use std::ptr::NonNull;

use rucx_ucs::pool::Key;
use rucx_uct::{Flow, Frame, Handler, LinkId, News, Receiver};

use super::wire::{ActiveWord, Control, kind};
use super::{Core, Event, Peer};

/// The receiver for one link. A method that returns `None` has found the frame invalid.
pub struct Inbox<'a> {
    pub core: &'a mut Core,
    pub link: LinkId,
    pub peer: &'a mut Peer,
}

// SAFETY: a landing place is the buffer of a receive, a held message or a put. None of those is given up until its data
// has landed, since no other frame of the link can come first, or until the link's lane has been dropped.
unsafe impl Handler<Peer> for Core {
    #[inline(always)]
    fn receiver<'a>(&'a mut self, link: LinkId, peer: &'a mut Peer) -> impl Receiver {
        Inbox { core: self, link, peer }
    }

    fn changed(&mut self, link: LinkId, peer: &mut Peer) {
        self.make_due(link, peer);
    }

    fn news(&mut self, news: News) {
        self.events.push_back(Event::News(Box::new(news)));
    }
}

impl Receiver for Inbox<'_> {
    #[inline(always)]
    fn frame(&mut self, Frame { kind, word, payload }: Frame<'_>) -> Flow {
        if kind == kind::TAG
            && let Some(receive) = self.core.posted.take_next(word)
        {
            self.peer.last_tag.set(word);
            return self.core.deliver(word, payload, receive);
        }
        other_frame(self.core, self.link, self.peer, kind, word, payload)
    }

    fn landing(&mut self, kind: u8, word: u64, len: usize) -> Option<NonNull<u8>> {
        match kind {
            kind::DATA => self.place_for_data(word, len),
            kind::STREAM => self.place_for_stream(word, len),
            _ => None,
        }
    }

    fn landed(&mut self, kind: u8, word: u64, len: usize) -> Flow {
        if kind == kind::DATA { self.data_landed(word, len) } else { self.stream_landed(word, len) }
            .unwrap_or(Flow::Invalid)
    }
}

/// Takes its arguments one by one, so that the short path above keeps them in registers.
#[inline(never)]
fn other_frame(core: &mut Core, link: LinkId, peer: &mut Peer, kind: u8, word: u64, payload: &[u8]) -> Flow {
    let mut inbox = Inbox { core, link, peer };
    let flow = match kind {
        kind::TAG => Some(inbox.tag(word, payload)),
        kind::TAG_OFFER => inbox.tag_offer(word, payload),
        kind::DATA => inbox.data(word, payload),
        kind::ACTIVE => inbox.active(ActiveWord(word), payload),
        kind::ACTIVE_HEADER => inbox.active_header(payload),
        kind::ACTIVE_OFFER => inbox.active_offer(ActiveWord(word), payload),
        kind::STREAM => Some(inbox.stream(word, payload)),
        kind::PUT => inbox.put(word, payload),
        kind::PUT_OFFER => inbox.put_offer(word, payload),
        kind::GET => inbox.get(word, payload),
        kind::ATOMIC.. => inbox.atomic(kind, word, payload),
        _ => Control::parse(Frame { kind, word, payload }).and_then(|control| inbox.control(control)),
    };
    flow.unwrap_or(Flow::Invalid)
}

impl Inbox<'_> {
    fn control(&mut self, control: Control) -> Option<Flow> {
        match control.kind {
            kind::STREAM_IT | kind::SHARE_IT | kind::DONE => self.answer_to_offer(control)?,
            kind::WITHDRAW => self.withdraw(control.word)?,
            kind::TOO_LATE => self.too_late(Key::from_bits(control.word)),
            kind::PING => self.peer.controls.extend((control.word == 0).then(|| Control::new(kind::PING, 1, 0))),
            kind::LEAVING => self.peer.is_leaving = true,
            kind::ABORT => self.abort(control.word, control.status())?,
            kind::THROTTLE => self.peer.throttles_us = control.word != 0,
            kind::PAUSE => {
                let number = self.peer.partner_of(control.word as u32);
                self.peer.outlets.entry(number).or_default().paused = control.values[0] != 0;
            }
            kind::CLOSED => {
                self.core.events.push_back(Event::PartnerClosed(self.link, self.peer.partner_of(control.word as u32)))
            }
            kind::GET_OFFER => self.get_offered(control)?,
            kind::GET_WORD => return self.get_word(control),
            kind::CONFIRM => return Some(self.confirm()),
            kind::ANSWER => return self.answer(control),
            _ => return None,
        }
        self.core.make_due(self.link, self.peer);
        Some(Flow::More)
    }
}

impl Core {
    /// Queues a control frame.
    pub(super) fn steer(&mut self, link: LinkId, peer: &mut Peer, control: Control) {
        peer.controls.push_back(control);
        self.make_due(link, peer);
    }

    /// What to tell the lane after a receive has completed. With none left, the next message is better left in the
    /// lane than copied aside, as its receive is probably about to be posted.
    #[inline(always)]
    pub(super) fn flow_after_receive(&self) -> Flow {
        if self.posted.is_empty() { Flow::Enough } else { Flow::More }
    }
}
