//! Each example checks its own result.

mod common;
#[path = "../examples/counter.rs"]
mod counter;
#[path = "../examples/ping_pong.rs"]
mod ping_pong;
#[path = "../examples/rpc_server.rs"]
mod rpc_server;

use common::isolated;

rucx_gtest::network_tests! {
    #[test]
    fn ping_pong() {
        isolated(|| ping_pong::main().unwrap());
    }

    #[test]
    fn counter() {
        isolated(|| counter::main().unwrap());
    }

    #[test]
    fn rpc_server() {
        isolated(|| rpc_server::main().unwrap());
    }
}
