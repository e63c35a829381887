//! Active messages that wait until they are asked for, which suits async code better than a handler.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::{ActiveMessage, Endpoint, Payload, Worker};

/// An active message that owns all its parts.
pub struct Letter {
    /// The sender's header.
    pub header: Vec<u8>,
    /// The sender's data.
    pub payload: Payload,
    /// The way back, if the sender asked for a reply.
    pub reply: Option<Endpoint>,
}

/// The active messages for one id, oldest first. Dropping it discards them.
///
/// It has no bound, and does not slow its senders down: while the worker makes progress and nobody takes from it, it
/// grows by each header and each short payload. Only a long payload waits at its sender. To bound it, have each sender
/// wait for a reply after some number of messages.
pub struct Inbox {
    id: u16,
    letters: Arrivals<Letter>,
}

impl Worker {
    /// Collects the active messages with this `id`, in place of its handler.
    ///
    /// ```
    /// # use rucx_ucp::{ActiveSend, Context, Settings, Worker};
    /// # let mut settings = Settings::default();
    /// # settings.set("TLS", "sm,self")?;
    /// # let worker = Worker::new(&Context::new(settings)?)?;
    /// # let endpoint = worker.connect(&worker.address())?;
    /// let inbox = worker.inbox(1);
    /// endpoint.send_active(ActiveSend { id: 1, header: b"greeting", wants_reply: false }, b"hello")?;
    /// let letter = worker.block_on(inbox.next());
    /// assert_eq!((letter.header, letter.payload.into_vec()?), (b"greeting".to_vec(), b"hello".to_vec()));
    /// # Ok::<(), rucx_ucp::Error>(())
    /// ```
    pub fn inbox(&self, id: u16) -> Inbox {
        let letters = Arrivals::new(self);
        let deliver = letters.deliverer();
        self.set_handler(id, move |_, ActiveMessage { header, payload, reply }| {
            deliver(Letter { header: header.to_vec(), payload, reply });
        });
        Inbox { id, letters }
    }
}

impl Inbox {
    /// The oldest message, if one has arrived. This makes no progress.
    pub fn try_next(&self) -> Option<Letter> {
        self.letters.try_next()
    }

    /// Makes progress until there is a message.
    pub fn wait(&self) -> Letter {
        self.letters.wait()
    }

    /// The async form of [`Inbox::wait`]. Dropping the future loses no message.
    pub async fn next(&self) -> Letter {
        self.letters.next().await
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        // Otherwise another handler has taken the id.
        if Rc::weak_count(&self.letters.queue) > 0 {
            self.letters.worker.remove_handler(self.id);
        }
    }
}

/// What progress has delivered, and nobody has taken yet.
pub(super) struct Arrivals<T> {
    queue: Rc<RefCell<VecDeque<T>>>,
    pub worker: Worker,
}

impl<T> Arrivals<T> {
    pub fn new(worker: &Worker) -> Self {
        Self { queue: Rc::default(), worker: worker.clone() }
    }

    /// For the worker to keep. It does not hold the queue, whose items may hold the worker.
    pub fn deliverer(&self) -> impl Fn(T) + use<T> {
        let queue = Rc::downgrade(&self.queue);
        move |item| {
            if let Some(queue) = queue.upgrade() {
                queue.borrow_mut().push_back(item);
            }
        }
    }

    pub fn try_next(&self) -> Option<T> {
        self.queue.borrow_mut().pop_front()
    }

    pub fn wait(&self) -> T {
        self.worker.progress_until(|| !self.queue.borrow().is_empty());
        self.try_next().expect("the queue was just seen to have one")
    }

    pub async fn next(&self) -> T {
        self.worker.until_some(|| self.try_next()).await
    }
}
