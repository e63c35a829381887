//! A handle for sending to one peer. All of a worker's endpoints to one peer share one link, so they cost no
//! system resources, and closing one leaves the peer's endpoints working.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::net::SocketAddr;
use std::ptr::{self, NonNull};
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rucx_uct::{Address, Identity, LinkId};

use super::{Request, Worker};
use crate::engine::{Engine, Scope};
use crate::{Error, Result, Status};

/// Called once, inside [`Worker::progress`], when the peer has gone or cannot be reached.
pub type ErrorHandler = Box<dyn FnOnce(&Endpoint, &Error)>;

/// The number of the endpoint that the library makes for replies to a peer.
const FOR_REPLIES: u32 = u32::MAX;
/// Numbers from here on are drawn by clients of listeners.
const BY_LISTENER: u32 = 1 << 31;
/// How many closed endpoints a worker remembers, and how many abandoned ones.
const MAX_CLOSED: usize = 1024;

/// A way to one peer. The worker owns it until it is closed.
pub struct Endpoint {
    worker: NonNull<Worker>,
    link: Cell<LinkId>,
    /// Ours and the peer's, if it was made through a listener.
    sockets: Cell<Option<(SocketAddr, SocketAddr)>>,
    /// Counts the worker's endpoints to this peer. The peer's endpoint with the same number is this one's partner.
    pub(crate) number: u32,
    /// For the caller's own use.
    pub user_data: Cell<*mut c_void>,
    /// For the caller's own use.
    pub name: RefCell<String>,
    /// The worker's count of unsettlings when its link was last found settled.
    pub(super) settled_at: AtomicU64,
    /// Whether it has posted a one-sided operation since its last flush.
    pub(super) has_posted: Cell<bool>,
    pinned: Cell<bool>,
    closed: Cell<bool>,
    handles_errors: Cell<bool>,
    on_error: Cell<Option<ErrorHandler>>,
}

impl Worker {
    /// An endpoint to the worker at `address`, which can be used at once. It connects when it is first needed.
    ///
    /// # Safety
    /// The worker does not move from now on. The endpoint is not used after it has been closed or the worker dropped.
    pub unsafe fn connect(&self, address: Address) -> Result<Rc<Endpoint>> {
        self.admit()?;
        let mut engine = self.engine();
        let link = engine.node.link_to(address)?;
        let peer = &mut engine.link(link).state;
        let number = peer.next_endpoint;
        peer.next_endpoint = (number + 1) % BY_LISTENER;
        Ok(self.add_endpoint(&mut engine, link, number))
    }

    pub(super) fn add_endpoint(&self, engine: &mut Engine, link: LinkId, number: u32) -> Rc<Endpoint> {
        let endpoint = Rc::new(Endpoint {
            sockets: Cell::new(None),
            worker: self.into(),
            link: link.into(),
            number,
            user_data: Cell::new(ptr::null_mut()),
            name: RefCell::default(),
            settled_at: 0.into(),
            has_posted: Cell::new(false),
            pinned: Cell::new(false),
            closed: Cell::new(false),
            handles_errors: Cell::new(false),
            on_error: Cell::new(None),
        });
        engine.link(link).state.endpoints.insert(number, Rc::clone(&endpoint));
        engine.list_if_readable(link, number);
        endpoint
    }

    /// The way back to the peer's endpoint `number`, which the link has been held for.
    pub(super) fn reply_endpoint(&self, link: LinkId, number: u32) -> Rc<Endpoint> {
        let mut engine = self.engine();
        let number = engine.link(link).state.partner_of(number);
        engine.heard_of(link, number);
        let peer = &mut engine.link(link).state;
        peer.holds -= 1;
        let found = peer.endpoints.get(&number).or(peer.endpoints.get(&FOR_REPLIES)).cloned();
        found.unwrap_or_else(|| self.add_endpoint(&mut engine, link, FOR_REPLIES))
    }

    pub(super) fn report_failure(&self, link: LinkId, number: u32) {
        let found = self
            .engine()
            .node
            .link(link)
            .and_then(|link| Some((Rc::clone(link.state.endpoints.get(&number)?), link.end()?.error.clone())));
        let Some((endpoint, error)) = found else { return };
        if let Some(handler) = endpoint.on_error.take() {
            handler(&endpoint, &error);
        } else {
            endpoint.let_go();
        }
    }
}

impl Endpoint {
    #[inline(always)]
    pub(super) fn link(&self) -> LinkId {
        self.link.get()
    }

    pub(crate) fn move_to(&self, link: LinkId) {
        self.link.set(link);
    }

    /// Sends its next access to mapped memory by way of the engine. Any thread may call it.
    pub(crate) fn unsettle(&self) {
        self.settled_at.store(0, Relaxed);
    }

    pub(super) fn is_for_replies(&self) -> bool {
        self.number == FOR_REPLIES
    }

    /// Says that the caller holds it by its address alone, so that it stays until it is closed.
    pub fn pin(&self) {
        self.pinned.set(true);
    }

    pub(crate) fn is_by_listener(number: u32) -> bool {
        (BY_LISTENER..FOR_REPLIES).contains(&number)
    }

    pub(super) fn number_for_visit(random: u32) -> u32 {
        BY_LISTENER + random % (FOR_REPLIES - BY_LISTENER - 1)
    }

    pub(crate) fn set_sockets(&self, local: SocketAddr, remote: SocketAddr) {
        self.sockets.set(Some((local, remote)));
    }

    /// Our socket address and the peer's, once a connection through a listener has been accepted.
    pub fn sockets(&self) -> Option<(SocketAddr, SocketAddr)> {
        self.sockets.get()
    }

    /// Whether it is known who is at the other end. It is not until a listener has accepted the endpoint.
    pub fn has_peer(&self) -> bool {
        self.worker().engine().link(self.link()).has_peer()
    }

    /// The worker that it belongs to.
    #[inline(always)]
    pub fn worker(&self) -> &Worker {
        // SAFETY: the promise given to `connect`.
        unsafe { self.worker.as_ref() }
    }

    /// Who is at the other end.
    pub fn peer(&self) -> Identity {
        *self.worker().engine().link(self.link()).peer()
    }

    /// The place in [`Context::resources`](crate::Context::resources) of what carries the data, or will be tried first.
    pub fn resource(&self) -> usize {
        self.worker().engine().link(self.link()).resource()
    }

    /// Why the peer can no longer be reached, if that is so.
    pub fn failure(&self) -> Option<Error> {
        self.worker().engine().link(self.link()).end().map(|end| end.error.clone())
    }

    /// Says that the program deals with this peer's failure, so that it is not logged as an error.
    /// The endpoint connects now, since only a connection can tell of a death.
    pub fn handle_errors(&self, handler: Option<ErrorHandler>) {
        self.handles_errors.set(true);
        self.on_error.set(handler);
        self.worker().engine().watch_for_failure(self.link(), self.number);
    }

    /// Whether [`Endpoint::handle_errors`] has been called.
    pub fn handles_errors(&self) -> bool {
        self.handles_errors.get()
    }

    /// Like [`Worker::flush`], for this peer. It fails if something sent to the peer may have been lost.
    pub fn flush(&self, request: Request) -> Status {
        self.worker().engine().flush(&[self.link()], self.scope(), request)
    }

    fn scope(&self) -> Scope {
        Scope { endpoint: Some(self.number), reports_refusals: self.has_posted.take() }
    }

    /// Closes the endpoint after a flush. If the peer has gone already, there is nothing left to fail.
    pub fn close(self: Rc<Self>, request: Request) -> Status {
        let mut engine = self.worker().engine();
        if Self::is_by_listener(self.number) {
            engine.tell_partner(self.link(), self.number);
        }
        let status = match engine.link(self.link()).end() {
            None => engine.flush(&[self.link()], self.scope(), request),
            Some(_) => Status::OK,
        };
        drop(engine);
        self.closed.set(true);
        self.retire();
        status
    }

    /// Closes the endpoint without waiting for the peer. Its operations are cancelled.
    pub fn abort(self: Rc<Self>) -> Status {
        let mut engine = self.worker().engine();
        engine.cancel_flushes(self.link(), self.number);
        engine.cancel_fetches(self.link(), self.number);
        engine.cancel_sends(self.link(), self.number, Status::CANCELED);
        if Self::is_by_listener(self.number) {
            engine.tell_partner(self.link(), self.number);
        }
        drop(engine);
        self.closed.set(true);
        self.retire();
        Status::OK
    }

    /// Whether it has been closed. That can be asked of the [pinned](Self::pin) endpoints that were closed last.
    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    /// Comes before a handle is dropped. If it is the last to a reply endpoint whose peer has gone, nobody would ever close that.
    pub fn let_go(self: &Rc<Self>) {
        let is_programs = self.pinned.get() && self.handles_errors();
        if !self.is_for_replies() || is_programs || Rc::strong_count(self) != 2 {
            return;
        }
        let is_abandoned = self.worker().engine().node.link(self.link()).is_some_and(|link| {
            link.state.wound_up && link.state.endpoints.get(&self.number).is_some_and(|it| Rc::ptr_eq(it, self))
        });
        if is_abandoned {
            self.retire();
        }
    }

    /// A pinned endpoint stays for a while, leading nowhere, so that a stray use fails and harms nothing.
    fn retire(self: &Rc<Self>) {
        let mut engine = self.worker().engine();
        engine.remove_endpoint(self.link(), self.number);
        if !self.pinned.get() {
            return;
        }
        self.link.set(engine.dead_end());
        drop(engine);
        self.unsettle();
        self.on_error.take();
        // The program does not know when a reply endpoint is abandoned, so its own closing must not free that.
        let mut closed = self.worker().closed[usize::from(self.is_closed())].borrow_mut();
        closed.truncate(MAX_CLOSED - 1);
        closed.push_front(Rc::clone(self));
    }
}
