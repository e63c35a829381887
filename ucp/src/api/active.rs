//! Active messages: each runs a handler on its target, in the order of sending.

use std::rc::Rc;

use super::{Endpoint, Gather, Payload, Sending, Worker};
use crate::raw::{self, Protocol, Source};
use crate::{Error, Result, Status};

/// All of an active message but its data.
#[derive(Debug, Clone, Copy, Default)]
pub struct ActiveSend<'a> {
    /// Picks the handler.
    pub id: u16,
    /// Reaches the handler even when the data waits at the sender. At most [`ActiveSend::MAX_HEADER`] bytes.
    pub header: &'a [u8],
    /// Whether the handler gets an endpoint that leads back.
    pub wants_reply: bool,
}

/// What a handler is given. It may keep the payload and the endpoint for later.
pub struct ActiveMessage<'a> {
    /// The sender's header.
    pub header: &'a [u8],
    /// The sender's data.
    pub payload: Payload,
    /// The way back, if the sender asked for a reply.
    pub reply: Option<Endpoint>,
}

impl<'a> ActiveSend<'a> {
    /// The longest header.
    pub const MAX_HEADER: usize = raw::ActiveSend::MAX_HEADER;

    #[inline(always)]
    fn checked(self) -> Result<raw::ActiveSend<'a>> {
        let Self { id, header, wants_reply } = self;
        if header.len() > Self::MAX_HEADER {
            let (len, max) = (header.len(), Self::MAX_HEADER);
            let message = format!("an active message's header has {len} bytes; send all but {max} as its data");
            return Err(Error::new(Status::INVALID_PARAM, message));
        }
        Ok(raw::ActiveSend { id, header, wants_reply, protocol: Protocol::BySize, immediate: false })
    }
}

impl Endpoint {
    /// Sends an active message, and returns when `data` is no longer needed.
    #[inline]
    pub fn send_active(&self, send: ActiveSend<'_>, data: &[u8]) -> Result<()> {
        let send = send.checked()?;
        if self.raw().send_active_short(&send, data) {
            return Ok(());
        }
        // SAFETY: `complete` outlasts the request, and `data` is borrowed for longer.
        let post = |request| unsafe { self.raw().send_active(&send, Source::Bytes(data.into()), request) };
        self.explain(self.worker().complete(post).0)
    }

    /// Like [`Endpoint::send_active`], without blocking. The header is copied.
    #[inline]
    pub fn start_send_active<B: Gather>(&self, send: ActiveSend<'_>, buffer: B) -> Sending<B> {
        match send.checked() {
            Err(error) => Sending::ended(Err(error), buffer),
            Ok(send) if buffer.whole().is_some_and(|data| self.raw().send_active_short(&send, data)) => {
                Sending::ended(Ok(()), buffer)
            }
            Ok(send) => {
                // SAFETY: the promise of `post`.
                Sending::post(self, buffer, |source, request| unsafe { self.raw().send_active(&send, source, request) })
            }
        }
    }
}

impl Worker {
    /// Sets the handler of active messages with this `id`. It runs inside any call that makes progress.
    ///
    /// A handler may use the worker. If it blocks, handlers run inside it, itself included. One that captures the
    /// worker, an endpoint or an operation keeps the worker alive until it is [removed](Worker::remove_handler).
    ///
    /// A panic unwinds through the call that made progress. If that call has borrowed a buffer, it first cancels its
    /// receive, or waits for a transfer that cannot be cancelled.
    ///
    /// ```
    /// # use rucx_ucp::{ActiveSend, Context, Settings, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let worker = Worker::new(&Context::new(settings)?)?;
    /// # let endpoint = worker.connect(&worker.address())?;
    /// worker.set_handler(1, |_worker, message| {
    ///     let text = message.payload.into_vec().unwrap();
    ///     message.reply.unwrap().send(7, &text.to_ascii_uppercase()).unwrap();
    /// });
    ///
    /// endpoint.send_active(ActiveSend { id: 1, header: &[], wants_reply: true }, b"hello")?;
    /// let mut answer = [0; 5];
    /// worker.receive(7, &mut answer)?;
    /// assert_eq!(&answer, b"HELLO");
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub fn set_handler(&self, id: u16, handler: impl Fn(&Worker, ActiveMessage<'_>) + 'static) {
        let worker = self.downgrade();
        let adapter = move |_: &raw::Worker, raw::ActiveMessage { header, payload, reply }: raw::ActiveMessage<'_>| {
            let worker = worker.upgrade().expect("progress is made through a handle");
            let reply = reply.map(|raw| Endpoint::for_reply(&worker, raw));
            handler(&worker, ActiveMessage { header, payload: Payload::active(&worker, payload.keep()), reply });
        };
        // SAFETY: the `Rc` keeps the worker in place, and a reply endpoint holds it and is not closed while in use.
        unsafe { self.raw().set_active_handler(id, Some(Rc::new(adapter))) };
    }

    /// Removes the handler for `id`. Messages without one are dropped with a warning.
    pub fn remove_handler(&self, id: u16) {
        // SAFETY: the `Rc` keeps the worker in place.
        unsafe { self.raw().set_active_handler(id, None) };
    }
}
