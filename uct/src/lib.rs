//! The transports of rucx: self, shared memory and TCP.
//!
//! A worker's [`Node`] has one [`Link`] to each worker that it talks to, whoever connected first. An open link has a
//! [`Lane`], which carries [`Frame`]s reliably and in order. Protocols ask a lane what it can do, never what it is.

mod address;
mod connect;
mod frame;
#[cfg(fuzzing)]
pub mod fuzzing;
mod lane;
mod link;
mod node;
mod resources;
mod shm;
mod sleep;
mod tcp;

pub use address::{Address, Identity, Reach, WorkerId};
pub use connect::{Introduction, News, Visitor, peer_of_our_user};
pub use frame::{Flow, Frame, Handler, MAX_KIND, Receiver};
pub use lane::{Gauges, Lane, Ticket};
pub use link::{End, Link, LinkId};
pub use node::Node;
pub use resources::{Resource, Resources};
pub use shm::{Allocation, Direct, Locator, Share, Span, Step, Window};
pub use sleep::Alarm;
