// Each test binary uses a part.
#![allow(dead_code)]

use std::process::Command;
use std::time::{Duration, Instant};

use rucx_gtest::{Tl, in_private_network, run};
use rucx_ucp::{Context, Endpoint, Settings, Worker};

/// Keeps off the host's network.
pub fn context() -> Context {
    let mut settings = Settings::default();
    settings.set("TLS", "sm,self").unwrap();
    Context::new(settings).unwrap()
}

/// Only for an [`isolated`] test.
pub fn context_over(transport: Tl) -> Context {
    let mut settings = Settings::default();
    for (name, value) in transport.environment() {
        settings.set(name.trim_start_matches("UCX_"), value).unwrap();
    }
    Context::new(settings).unwrap()
}

/// Runs the calling test again as a process with a deadline and a network of its own, and `body` only there.
pub fn isolated(body: impl FnOnce()) {
    const IS_ISOLATED: &str = "RUCX_TEST_IS_ISOLATED";
    if std::env::var_os(IS_ISOLATED).is_some() {
        return body();
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "--include-ignored", "--nocapture", std::thread::current().name().unwrap()]);
    let output = run(in_private_network(command.env(IS_ISOLATED, "1")), Duration::from_secs(10)).expect_success();
    assert!(output.contains(" 1 passed"), "{output}");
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
