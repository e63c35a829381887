//! Taking active messages on a shared worker.

use super::{Endpoint, Inbox, Payload, Worker};

/// What a handler is given. It may pass the payload and the endpoint to any thread.
pub struct ActiveMessage<'a> {
    /// The sender's header.
    pub header: &'a [u8],
    /// The sender's data.
    pub payload: Payload,
    /// The way back, if the sender asked for a reply.
    pub reply: Option<Endpoint>,
}

/// An active message that owns all its parts.
pub struct Letter {
    /// The sender's header.
    pub header: Vec<u8>,
    /// The sender's data.
    pub payload: Payload,
    /// The way back, if the sender asked for a reply.
    pub reply: Option<Endpoint>,
}

impl Worker {
    /// Like [`crate::Worker::set_handler`]. The handler runs on whichever thread makes progress, with the lock held.
    /// So it may use the worker, but must not wait for another thread that does.
    pub fn set_handler(&self, id: u16, handler: impl Fn(&Worker, ActiveMessage<'_>) + Send + 'static) {
        let worker = self.downgrade();
        self.with(|inner| {
            inner.set_handler(id, move |_, crate::ActiveMessage { header, payload, reply }| {
                let worker = worker.upgrade().expect("progress is made through a handle");
                // SAFETY: both come from this worker's progress, which is made under its lock.
                let (payload, reply) = unsafe { (worker.adopt(payload), reply.map(|reply| worker.adopt(reply))) };
                handler(&worker, ActiveMessage { header, payload, reply });
            });
        });
    }
}

impl Inbox {
    /// The oldest message, if one has arrived. This makes no progress.
    pub fn try_next(&self) -> Option<Letter> {
        self.with(|inbox| {
            let (crate::Letter { header, payload, reply }, worker) = (inbox.try_next()?, self.worker());
            // SAFETY: `with` holds the lock of the worker that both have come to.
            let (payload, reply) = unsafe { (worker.adopt(payload), reply.map(|reply| worker.adopt(reply))) };
            Some(Letter { header, payload, reply })
        })
    }

    /// Makes progress until this thread has got a message.
    pub fn wait(&self) -> Letter {
        self.worker().wait_for(|| self.try_next())
    }
}
