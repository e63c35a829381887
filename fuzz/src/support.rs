//! What several targets need in order to use the library.

use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rucx_ucp::raw::{Address, Endpoint, Options, RequestLayout, Threads, Worker};
use rucx_ucp::{Context, Reach, Settings};
use rucx_uct::{Flow, Frame, Handler, LinkId, News, Receiver, Resources};

/// With only `lo`, and without cross-memory attach, which would write to any address that an input names.
pub fn settings(transports: &str, more: &[(&str, &str)]) -> Settings {
    let mut settings = Settings::default();
    for (name, value) in [("TLS", transports), ("NET_DEVICES", "lo")].iter().chain(more) {
        settings.set(name, value).unwrap();
    }
    assert!(!settings.tls.transports().cma);
    settings
}

pub fn resources(settings: Settings) -> Arc<Resources> {
    Arc::new(Resources::discover(settings).unwrap())
}

/// In a box, since it must not move. Arming it makes it look at its sockets without the async thread's prompt.
pub fn worker(context: &Context) -> Box<Worker> {
    let options = Options { threads: Threads::OneAtATime, may_sleep: true, layout: RequestLayout::default() };
    Box::new(Worker::new(context, options).unwrap())
}

pub fn address_of(worker: &Worker) -> Address {
    Address::unpack(&worker.address(Reach::All)).unwrap()
}

/// # Safety
/// As for [`Worker::connect`].
pub unsafe fn endpoint(worker: &Worker, to: &Address) -> Rc<Endpoint> {
    // SAFETY: the caller's promise.
    unsafe { worker.connect(to.clone()) }.unwrap()
}

/// Makes progress until `is_done`, which must be soon.
pub fn wait_until(worker: &Worker, what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(10);
    while !is_done() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        if worker.progress() == 0 {
            worker.arm();
        }
    }
}

/// Shows each frame to a function, and takes no interest in links.
pub struct Calls<F>(pub F);

impl<F: FnMut(Frame<'_>) -> Flow> Receiver for Calls<F> {
    fn frame(&mut self, frame: Frame<'_>) -> Flow {
        self.0(frame)
    }

    fn landing(&mut self, _: u8, _: u64, _: usize) -> Option<NonNull<u8>> {
        None
    }

    fn landed(&mut self, _: u8, _: u64, _: usize) -> Flow {
        unreachable!("no place was given")
    }
}

// SAFETY: it gives no landing place.
unsafe impl<F: FnMut(Frame<'_>) -> Flow> Handler<()> for Calls<F> {
    fn receiver<'a>(&'a mut self, _: LinkId, (): &'a mut ()) -> impl Receiver {
        Calls(&mut self.0)
    }

    fn changed(&mut self, _: LinkId, (): &mut ()) {}

    fn news(&mut self, _: News) {}
}

pub fn deaf() -> impl Handler<()> {
    Calls(|_: Frame<'_>| Flow::More)
}
