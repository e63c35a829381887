//! Active messages: each runs a handler on its target, in the order of sending.

use std::rc::Rc;

use rucx_ucs::pool::Key;
use rucx_uct::{Frame, LinkId};

use super::{Endpoint, Pattern, Protocol, Request, Sink, Source, Worker};
use crate::Status;
use crate::engine::{ActiveWord, Arrival, Body, Envelope, MAX_ACTIVE_HEADER, Outbound, ShortArrival, ShortBytes, kind};

type Handler = Rc<dyn Fn(&Worker, ActiveMessage<'_>)>;
pub(super) type Handlers = Vec<Option<Handler>>;

/// All of an active message but its data.
#[derive(Debug, Clone, Copy)]
pub struct ActiveSend<'a> {
    /// Picks the handler.
    pub id: u16,
    /// Reaches the handler even when the data waits at the sender. It is copied during the call.
    pub header: &'a [u8],
    /// Whether the handler gets an endpoint that leads back.
    pub wants_reply: bool,
    /// Whether the data comes with the header.
    pub protocol: Protocol,
    /// As for [`SendMode::Immediate`](super::SendMode::Immediate).
    pub immediate: bool,
}

/// What a handler is given.
pub struct ActiveMessage<'a> {
    /// The sender's header.
    pub header: &'a [u8],
    /// The data, or the right to fetch it.
    pub payload: Delivered<'a>,
    /// If the sender asked for one.
    pub reply: Option<Rc<Endpoint>>,
}

/// The data of an active message.
pub enum ActivePayload {
    /// It came with the header.
    Bytes(Vec<u8>),
    /// Likewise.
    Short(ShortBytes),
    /// It waits at the sender.
    Offered(Offered),
}

/// Data whose sender waits until it is [fetched](Worker::fetch) or [declined](Worker::decline).
#[must_use = "the sender waits"]
pub struct Offered {
    transfer: Key,
    len: usize,
}

/// The data of an active message, as its handler gets it.
pub enum Delivered<'a> {
    /// Valid until the handler returns.
    Lent(&'a mut [u8]),
    /// The handler's to keep.
    Given(ActivePayload),
}

impl Delivered<'_> {
    /// Copies what was only lent.
    #[inline]
    pub fn keep(self) -> ActivePayload {
        match self {
            Self::Lent(bytes) => {
                ShortBytes::copy_of(bytes).map_or_else(|| ActivePayload::Bytes(bytes.to_vec()), ActivePayload::Short)
            }
            Self::Given(payload) => payload,
        }
    }
}

impl ActivePayload {
    /// The length of the data.
    pub fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Short(bytes) => bytes.len(),
            Self::Offered(offered) => offered.len,
        }
    }
}

impl ActiveSend<'_> {
    /// The longest header.
    pub const MAX_HEADER: usize = MAX_ACTIVE_HEADER;
}

impl Endpoint {
    #[inline(always)]
    fn active_word(&self, send: &ActiveSend<'_>) -> ActiveWord {
        ActiveWord::new(send.id, send.header.len(), send.wants_reply.then_some(self.number))
    }

    /// Does what [`Endpoint::send_active_short`] would, if that is only a few stores. It needs no [`Worker::serialized`].
    #[inline(always)]
    pub fn send_active_tiny(&self, send: &ActiveSend<'_>, data: &[u8]) -> bool {
        send.protocol != Protocol::Rendezvous
            && send.header.is_empty()
            && self.send_tiny_frame(Frame { kind: kind::ACTIVE, word: self.active_word(send).0, payload: data })
    }

    /// Sends an active message if that needs no request. If this returns `false`, nothing was sent.
    #[inline(always)]
    pub fn send_active_short(&self, send: &ActiveSend<'_>, data: &[u8]) -> bool {
        send.protocol != Protocol::Rendezvous
            && send.header.len() <= MAX_ACTIVE_HEADER
            && self.worker().engine().send_active_short(self.link(), self.active_word(send), data, send.header)
    }

    /// Sends an active message, whose header is at most [`ActiveSend::MAX_HEADER`] long.
    ///
    /// # Safety
    /// `source` stays valid and unchanged until the request completes.
    pub unsafe fn send_active(&self, send: &ActiveSend<'_>, source: Source, request: Request) -> Status {
        if send.header.len() > MAX_ACTIVE_HEADER {
            let len = send.header.len();
            log::error!("an active message's header has {len} bytes; send all but {MAX_ACTIVE_HEADER} as its data");
            return Status::INVALID_PARAM;
        }
        let envelope = Envelope::Active { word: self.active_word(send), header: send.header.into() };
        // SAFETY: the caller's promise.
        let outbound =
            unsafe { Outbound::new(self.link(), self.number, envelope, send.protocol, source, Some(request)) };
        self.post(outbound, send.immediate)
    }
}

impl Worker {
    /// Sets or removes the handler for `id`. It runs inside [`Worker::progress`].
    ///
    /// # Safety
    /// The worker does not move from now on, and reply endpoints are used as [`Worker::connect`] demands.
    pub unsafe fn set_active_handler(&self, id: u16, handler: Option<Handler>) {
        let mut handlers = self.handlers.borrow_mut();
        let len = handlers.len().max(usize::from(id) + 1);
        handlers.resize(len, None);
        let old = std::mem::replace(&mut handlers[usize::from(id)], handler);
        // Dropping it runs the user's code.
        drop((handlers, old));
    }

    #[inline(always)]
    pub(super) fn run_short_handler(&self, ShortArrival { payload, link, word }: &mut ShortArrival) {
        let len = payload.len() - word.header_len();
        let (data, header) = payload.split_at_mut(len);
        self.call_handler(*link, *word, header, Delivered::Lent(data));
    }

    pub(super) fn run_handler(&self, Arrival { link, word, header, body, cost }: Arrival) {
        self.engine().core.hoard.for_handlers -= cost;

        let payload = match body {
            Body::Bytes(bytes) => ActivePayload::Bytes(bytes.into_vec()),
            Body::Transfer(transfer, len) => ActivePayload::Offered(Offered { transfer, len }),
        };
        self.call_handler(link, word, &header, Delivered::Given(payload));
    }

    #[inline(always)]
    fn call_handler(&self, link: LinkId, word: ActiveWord, header: &[u8], payload: Delivered<'_>) {
        let reply = word.reply_to().map(|number| self.reply_endpoint(link, number));
        let handler = self.handlers.borrow().get(usize::from(word.id())).cloned().flatten();
        match handler {
            Some(handler) => handler(self, ActiveMessage { header, payload, reply: reply.clone() }),
            None => {
                log::warn!("dropped an active message for id {}: set its handler before peers send", word.id());
                if let Delivered::Given(ActivePayload::Offered(offered)) = payload {
                    self.decline(offered, Status::NO_ELEM);
                }
            }
        }
        reply.iter().for_each(Endpoint::let_go);
    }

    /// Receives data that was offered to this worker.
    ///
    /// # Safety
    /// As for [`Worker::receive`].
    pub unsafe fn fetch(&self, payload: ActivePayload, sink: Sink, request: Request) -> Status {
        request.expect(Pattern { tag: 0, mask: 0 }, sink);
        match payload {
            ActivePayload::Bytes(bytes) => self.engine().receive_bytes(&bytes, request),
            ActivePayload::Short(bytes) => self.engine().receive_bytes(&bytes, request),
            ActivePayload::Offered(Offered { transfer, len }) => {
                self.engine().receive(0, Body::Transfer(transfer, len), request)
            }
        }
    }

    /// Leaves offered data unread. Its send completes with `status`.
    pub fn decline(&self, offered: Offered, status: Status) {
        self.engine().decline(offered.transfer, status);
    }
}
