//! Shared memory. Two workers share one [segment], with a [mailbox] and a [ring] for each direction. A worker's link
//! to itself is the same lane with both directions in one.

mod allocation;
mod budget;
mod claims;
mod direct;
mod doorbell;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lane;
mod mailbox;
mod mapping;
#[cfg(all(test, feature = "loom"))]
mod models;
mod patience;
mod poller;
mod ring;
mod segment;
#[cfg(test)]
mod tests;
pub(crate) mod yama;

pub use allocation::{Allocation, Locator, Window};
pub(crate) use budget::Budget;
pub(crate) use direct::Owner;
pub use direct::{Direct, Share, Span, Step};
pub(crate) use doorbell::Doorbell;
pub(crate) use lane::{Role, ShmLane};
pub(crate) use poller::ShmPoller;
pub(crate) use segment::Segment;
