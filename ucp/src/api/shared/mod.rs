//! A worker that several threads use at once. All its handles are `Send` and `Sync`.
//!
//! Each call is that of the same name on the [single-threaded worker](crate::Worker), under one lock. Operations own
//! their buffers. `wait` for one or await it: either polls, and lets go of the lock between steps.
//!
//! ```
//! # use rucx_ucp::{Context, Settings};
//! # let mut settings = Settings::default();
//! # settings.set("TLS", "sm,self")?;
//! let worker = rucx_ucp::shared::Worker::new(&Context::new(settings)?)?;
//! let endpoint = worker.connect(&worker.address())?;
//! let sender = std::thread::spawn(move || endpoint.start_send_sync(7, "hello").wait().0);
//!
//! let (result, buffer) = worker.start_receive(7, vec![0; 64]).wait();
//! assert_eq!(&buffer[..result?.len], b"hello");
//! sender.join().unwrap()?;
//! # Ok::<(), rucx_ucp::Error>(())
//! ```
//!
//! Any thread may free a buffer or run a handler, so both must be `Send`:
//!
//! ```compile_fail,E0277
//! fn send(endpoint: &rucx_ucp::shared::Endpoint, data: std::rc::Rc<[u8]>) {
//!     endpoint.start_send(7, data).wait();
//! }
//! ```
//!
//! ```compile_fail,E0277
//! fn count(worker: &rucx_ucp::shared::Worker, count: std::rc::Rc<std::cell::Cell<u32>>) {
//!     worker.set_handler(1, move |_, _| count.set(count.get() + 1));
//! }
//! ```

mod active;
mod calls;
mod lock;

pub use active::{ActiveMessage, Letter};
pub use lock::{Locked, Worker};

macro_rules! handles {
    ($($name:ident $(<$parameter:ident>)?),*) => {$(
        #[doc = concat!("A [`", stringify!($name), "`](crate::", stringify!($name), ") that any thread may use.")]
        pub type $name $(<$parameter>)? = Locked<crate::$name $(<$parameter>)?>;
    )*};
}

handles!(Endpoint, RemoteKey, Payload, Inbox, Listener, Sending<B>, Receiving<B>, Reading<B>, Fetching<W>, Flushing);
