//! Shared utilities of rucx: status codes, settings, logging, pools and the async thread.

pub mod arch;
pub mod async_thread;
pub mod biased_lock;
pub mod callback_queue;
pub mod cushion;
mod fence;
pub mod fork;
pub mod lend;
pub mod logging;
pub mod pool;
pub mod settings;
mod status;

pub use status::{Error, Result, Status};

/// Bytes that nobody can guess.
pub fn random<const N: usize>() -> Result<[u8; N]> {
    // Up to this length the kernel never gives less than it is asked for.
    const { assert!(N <= 256) };
    let mut bytes = [0; N];
    let drawn = rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty());
    drawn.map(|_| bytes).map_err(|cause| Error::os("draw a secret", cause))
}
