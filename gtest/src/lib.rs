//! Support for tests of rucx across transports and processes. `docs/testing.md` describes the suites.

mod c_program;
mod install;
mod lock;
mod memcheck;
mod network;
mod network_tests;
mod process;
mod transport;

pub use c_program::compile_c;
pub use install::Install;
pub use lock::reserve_cores;
pub use memcheck::memcheck;
pub use network::in_private_network;
pub use process::{Finished, run};
pub use transport::Tl;
