use std::time::{Duration, Instant};

use rucx_ucp::{Context, Endpoint, Settings, Worker};

/// Keeps off the host's network.
pub fn context() -> Context {
    let mut settings = Settings::default();
    settings.set("TLS", "sm,self").unwrap();
    Context::new(settings).unwrap()
}

/// An endpoint of one new worker, and the other one that it leads to.
pub fn pair() -> (Endpoint, Worker) {
    let receiver = Worker::new(&context()).unwrap();
    (Worker::new(&context()).unwrap().connect(&receiver.address()).unwrap(), receiver)
}

#[track_caller]
pub fn progress_until(workers: &[&Worker], mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never came true");
        workers.iter().for_each(|worker| _ = worker.progress());
    }
}
