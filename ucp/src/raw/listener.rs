//! Connecting by socket address: a server listens, and each client's visit gives both a pair of endpoints.

use std::net::SocketAddr;
use std::rc::Rc;

use hashbrown::HashMap;
use rucx_ucs::pool::Key;
use rucx_uct::{News, Visitor};

use super::{Endpoint, Worker};
use crate::{Error, Result, Status};

/// Gets each client of a listener.
pub type Handler = Rc<dyn Fn(&Worker, Visitor)>;
pub(super) type Listeners = HashMap<Key, Handler>;

/// A socket that waits for clients until it is given to [`Worker::stop_listening`], or its worker is dropped.
#[must_use = "only the listener can stop the listening"]
pub struct Listener {
    key: Key,
    /// Where it listens, with the port that the kernel chose for port zero.
    pub address: SocketAddr,
}

impl Worker {
    /// Listens on `address`. `handler` gets each client, inside [`Worker::progress`].
    pub fn listen(&self, address: SocketAddr, handler: Handler) -> Result<Listener> {
        let (key, address) = self.engine().node.open_listener(address)?;
        self.listeners.borrow_mut().insert(key, handler);
        Ok(Listener { key, address })
    }

    /// Closes a listener of this worker, and frees its port. The endpoints that it gave stay.
    pub fn stop_listening(&self, listener: Listener) {
        self.engine().node.close_listener(listener.key);
        let _dropped_unborrowed = self.listeners.borrow_mut().remove(&listener.key);
    }

    /// The server's endpoint to a client.
    ///
    /// # Safety
    /// As for [`Worker::connect`].
    pub unsafe fn accept(&self, visitor: Visitor) -> Result<Rc<Endpoint>> {
        self.admit()?;
        let (number, local, remote) = (visitor.client.number, visitor.client.local, visitor.client.remote);
        let mut engine = self.engine();
        let link = engine.node.link_to(visitor.client.address.clone())?;
        let is_own = visitor.client.address.identity() == engine.node.address().identity();
        let peer = &mut engine.link(link).state;
        peer.is_ourselves = is_own;
        let number = peer.partner_of(number);
        if !Endpoint::is_by_listener(number) || engine.link(link).state.endpoints.contains_key(&number) {
            let message =
                format!("the client at {remote} gave its connection a number that is taken; it must connect again");
            return Err(Error::new(Status::ALREADY_EXISTS, message));
        }
        let endpoint = self.add_endpoint(&mut engine, link, number);
        endpoint.set_sockets(local, remote);
        engine.welcome(link, visitor);
        Ok(endpoint)
    }

    /// A client's endpoint to the listener at `server`, which can be used at once.
    ///
    /// # Safety
    /// As for [`Worker::connect`].
    pub unsafe fn visit(&self, server: SocketAddr, from: Option<SocketAddr>, client_id: u64) -> Result<Rc<Endpoint>> {
        self.admit()?;
        let number = Endpoint::number_for_visit(u32::from_ne_bytes(rucx_ucs::random()?));
        let mut engine = self.engine();
        let link = engine.visit(server, from, number, client_id);
        Ok(self.add_endpoint(&mut engine, link, number))
    }

    pub(super) fn hear(&self, news: News) {
        match news {
            News::Welcomed(link, server) => self.engine().welcomed(link, *server),
            News::Visitor(listener, visitor) => {
                let handler = self.listeners.borrow().get(&listener).cloned();
                if let Some(handler) = handler {
                    handler(self, *visitor);
                }
            }
        }
    }
}
