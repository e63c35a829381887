//! The calls that are those of the single-threaded API, under the lock. None of those blocks until a peer acts.

use std::net::SocketAddr;

use super::{Endpoint, Fetching, Flushing, Inbox, Listener, Payload, Reading, Receiving, RemoteKey, Sending, Worker};
use crate::{ActiveSend, Atomic, Client, ClientOptions, Error, Gather, Pattern, Result, Scatter, TagInfo, Word};

/// After `=>` comes what the call gives: something `plain`, a `handle`, or a handle that is `fallible`.
macro_rules! forward {
    ($type:ident: $($name:ident $(<$generic:ident: $bound:ident>)? ($($argument:ident: $of:ty),*) => $kind:ident $output:ty;)*) => {
        impl $type {$(
            #[doc = concat!("See [`crate::", stringify!($type), "::", stringify!($name), "`].")]
            pub fn $name $(<$generic: $bound + Send>)? (&self, $($argument: $of),*) -> $output {
                self.with(|inner| forward!(@$kind self.worker(), inner.$name($($argument),*)))
            }
        )*}
    };
    (@plain $worker:expr, $call:expr) => { $call };
    (@fallible $worker:expr, $call:expr) => { $call.map(|made| forward!(@handle $worker, made)) };
    (@handle $worker:expr, $call:expr) => {
        // SAFETY: `with` holds the lock of the worker that made it, and its buffer is `Send`.
        unsafe { $worker.adopt($call) }
    };
}

forward! { Worker:
    address() => plain Vec<u8>;
    progress() => plain bool;
    connect(address: &[u8]) => fallible Result<Endpoint>;
    connect_to(server: SocketAddr, options: ClientOptions) => fallible Result<Endpoint>;
    listen(address: SocketAddr) => fallible Result<Listener>;
    start_receive<B: Scatter>(pattern: impl Into<Pattern>, buffer: B) => handle Receiving<B>;
    peek(pattern: impl Into<Pattern>) => plain Option<TagInfo>;
    inbox(id: u16) => handle Inbox;
    remove_handler(id: u16) => plain ();
    start_flush() => handle Flushing;
    fence() => plain ();
}

forward! { Endpoint:
    transport() => plain &'static str;
    failure() => plain Option<Error>;
    sockets() => plain Option<(SocketAddr, SocketAddr)>;
    start_send<B: Gather>(tag: u64, buffer: B) => handle Sending<B>;
    start_send_sync<B: Gather>(tag: u64, buffer: B) => handle Sending<B>;
    start_send_active<B: Gather>(send: ActiveSend<'_>, buffer: B) => handle Sending<B>;
    start_stream_send<B: Gather>(buffer: B) => handle Sending<B>;
    start_stream_receive<B: Scatter>(buffer: B) => handle Reading<B>;
    start_stream_receive_exact<B: Scatter>(buffer: B) => handle Reading<B>;
    try_stream_take() => plain Result<Option<Vec<u8>>>;
    unpack_key(packed: &[u8]) => fallible Result<RemoteKey>;
    start_flush() => handle Flushing;
}

forward! { RemoteKey:
    size() => plain usize;
    start_put<B: Gather>(offset: usize, buffer: B) => handle Sending<B>;
    start_get<B: Scatter>(offset: usize, buffer: B) => handle Reading<B>;
    post<W: Word>(offset: usize, atomic: Atomic<W>) => plain Result<()>;
    start_fetch<W: Word>(offset: usize, atomic: Atomic<W>) => handle Fetching<W>;
}

forward! { Payload:
    size() => plain usize;
}

forward! { Listener:
    address() => plain SocketAddr;
    try_next() => plain Option<Client>;
}

macro_rules! operations {
    ($($type:ident $(<$generic:ident: $bound:ident>)?),*) => {$(
        impl $(<$generic: $bound + Send>)? $type $(<$generic>)? {
            /// Whether [`wait`](Self::wait) would return at once. This makes no progress.
            pub fn is_done(&self) -> bool {
                self.with(|operation| operation.is_done())
            }

            /// Makes progress until it has ended. Other threads use the worker meanwhile.
            pub fn wait(self) -> <Self as Future>::Output {
                self.finish()
            }
        }
    )*};
}

operations!(Sending<B: Gather>, Receiving<B: Scatter>, Reading<B: Scatter>, Fetching<W: Word>, Flushing);

impl Worker {
    /// See [`crate::Worker::probe`].
    pub fn probe(&self, pattern: impl Into<Pattern>) -> Option<(TagInfo, Payload)> {
        self.with(|inner| inner.probe(pattern).map(|(info, payload)| (info, forward!(@handle self, payload))))
    }

    /// See [`Client::accept`].
    pub fn accept(&self, client: Client) -> Result<Endpoint> {
        self.with(|inner| forward!(@fallible self, client.accept(inner)))
    }

    /// Lets `forward!` treat a worker as it does the handles.
    fn worker(&self) -> &Self {
        self
    }
}

impl<B: Scatter + Send> Receiving<B> {
    /// See [`crate::Receiving::cancel`].
    pub fn cancel(self) -> Self {
        self.consume(|receiving, worker| forward!(@handle worker, receiving.cancel()))
    }
}

impl Payload {
    /// See [`crate::Payload::start_receive`].
    pub fn start_receive<B: Scatter + Send>(self, buffer: B) -> Receiving<B> {
        self.consume(|payload, worker| forward!(@handle worker, payload.start_receive(buffer)))
    }

    /// See [`crate::Payload::into_vec`].
    pub fn into_vec(self) -> Result<Vec<u8>> {
        let room = self.with(crate::Payload::new_room)?;
        let (result, bytes) = self.start_receive(room).wait();
        result.map(|_| bytes)
    }
}

impl Listener {
    /// Makes progress until there is a client.
    pub fn wait(&self) -> Client {
        self.worker().wait_for(|| self.try_next())
    }
}
