//! Connecting by socket address.

use std::net::SocketAddr;
use std::rc::Rc;

use super::inbox::Arrivals;
use super::{Endpoint, Worker};
use crate::{Result, raw};

/// Waits for clients on a socket address. Dropping it frees the port, and rejects the clients that it still holds.
/// The endpoints that it has led to stay.
pub struct Listener {
    /// Taken only by `Drop`.
    raw: Option<raw::Listener>,
    address: SocketAddr,
    clients: Arrivals<Client>,
}

/// A client that waits to be accepted, which any thread's worker may do. Dropping it rejects it.
pub struct Client(raw::Visitor);

/// How a client presents itself.
#[derive(Debug, Clone, Copy, Default)]
pub struct ClientOptions {
    /// What the server's [`Client::id`] gives.
    pub id: u64,
    /// The socket address to connect from, if it matters.
    pub from: Option<SocketAddr>,
}

impl Worker {
    /// Listens on `address`, where port zero picks a free one. Anyone who can reach it becomes a [`Client`].
    ///
    /// ```no_run
    /// # fn serve(worker: &rucx_ucp::Worker) -> rucx_ucp::Result<()> {
    /// let listener = worker.listen("127.0.0.1:13337".parse().unwrap())?;
    /// loop {
    ///     match listener.wait() {
    ///         client if client.id() == 42 => client.accept(worker)?.stream_send(b"welcome")?,
    ///         stranger => stranger.reject(),
    ///     }
    /// }
    /// # }
    /// ```
    pub fn listen(&self, address: SocketAddr) -> Result<Listener> {
        let clients = Arrivals::new(self);
        let deliver = clients.deliverer();
        let raw = self.raw().listen(address, Rc::new(move |_, visitor| deliver(Client(visitor))))?;
        Ok(Listener { address: raw.address, raw: Some(raw), clients })
    }

    /// An endpoint to whichever worker accepts us at the listener on `server`. It can be used at once, and
    /// [fails](Endpoint::failure) if it is rejected, or when the server closes its end.
    ///
    /// The data takes the best transport, which is shared memory for a server on this host.
    pub fn connect_to(&self, server: SocketAddr, options: ClientOptions) -> Result<Endpoint> {
        // SAFETY: the endpoint holds the worker, which the `Rc` keeps in place, and only its `Drop` closes it.
        Ok(Endpoint::new(self, unsafe { self.raw().visit(server, options.from, options.id) }?))
    }
}

impl Listener {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The client that has waited longest, if any. This makes no progress.
    pub fn try_next(&self) -> Option<Client> {
        self.clients.try_next()
    }

    /// Makes progress until there is a client.
    pub fn wait(&self) -> Client {
        self.clients.wait()
    }

    /// The async form of [`Listener::wait`]. Dropping the future loses no client.
    pub async fn next(&self) -> Client {
        self.clients.next().await
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some(raw) = self.raw.take() {
            self.clients.worker.raw().stop_listening(raw);
        }
    }
}

impl Client {
    /// The id that it chose, which nothing has verified.
    pub fn id(&self) -> u64 {
        self.0.client.client_id
    }

    /// Where it has connected from.
    pub fn address(&self) -> SocketAddr {
        self.0.client.remote
    }

    /// Gives `worker` an endpoint to the client. Each of the two fails when the other is closed.
    pub fn accept(self, worker: &Worker) -> Result<Endpoint> {
        // SAFETY: the endpoint holds the worker, which the `Rc` keeps in place, and only its `Drop` closes it.
        Ok(Endpoint::new(worker, unsafe { worker.raw().accept(self.0) }?))
    }

    /// Fails the client's endpoint with [`Status::REJECTED`](crate::Status::REJECTED).
    pub fn reject(self) {}
}

impl Endpoint {
    /// Our socket address and the peer's, once a connection through a listener has been accepted.
    pub fn sockets(&self) -> Option<(SocketAddr, SocketAddr)> {
        self.raw().sockets()
    }
}
