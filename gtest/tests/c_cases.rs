//! The black-box cases in `c/cases`, on every transport. `ucp-cases list` says what each one promises.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rstest::rstest;
use rucx_gtest::{Install, Tl, compile_c, reserve_cores, run};

/// Only a backstop: the C runner stops a case after 60 s, and says what each rank was doing.
const LIMIT: Duration = Duration::from_secs(10 * 60);

fn program() -> PathBuf {
    compile_c("ucp-cases", &["harness", "cases"])
}

/// The runner fails the case unless this library and this transport were the ones in use.
fn run_case(name: &str, tl: Tl, settings: &[(&str, &str)]) {
    let install = Install::get();
    let mut command = install.command(&program(), tl);
    command.arg(name).arg(install.ucp_library()).arg(install.lane_names(tl)).envs(settings.iter().copied());
    let _cores = reserve_cores();
    print!("{}", run(&mut command, LIMIT).expect_success());
}

/// Makes a module of tests from each group of cases. A group's attributes give its transports and settings.
macro_rules! case_groups {
    ($(mod $group:ident $attributes:tt { $($case:ident)* })*) => {
        $(mod $group {
            use super::*;
            $(case_groups!(@test $case $attributes);)*
        })*
        const LISTED: &[&str] = &[$($(stringify!($case),)*)*];
    };
    (@test $case:ident ($(#[$attribute:meta])* over $($variant:ident: $tl:ident $($name:ident = $value:literal)*),*)) => {
        #[rstest]
        $(#[case::$variant(Tl::$tl, &[$((stringify!($name), $value)),*])])*
        $(#[$attribute])*
        fn $case(#[case] tl: Tl, #[case] settings: &[(&str, &str)]) {
            run_case(stringify!($case), tl, settings);
        }
    };
}

case_groups! {
    mod cases(
        #[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
        over shm: Shm, tcp: Tcp
    ) {
        absent_generic_receiver
        am_aligned
        am_declined
        am_kept_until_released
        am_no_handler
        am_released_unfetched
        am_reply_by_own_endpoint
        am_reply_without_endpoint
        am_rendezvous
        atomic_all_ops
        atomic_contended
        burst_from_sleeping_sender
        churn_by_address
        close_after_peer_left
        close_flushes_and_is_local
        close_force_needs_error_handling
        close_then_exit
        config_typos
        connect_after_messages_arrived
        connect_both_at_once
        connect_one_sided
        context_info_for_open_mpi
        deep_queue_of_messages
        deep_queue_of_receives
        deprecated_nb
        deprecated_nbr
        destroy_with_work_left_over
        dt_generic_cancel
        dt_generic_unexpected
        flood_bounded
        flush_endpoint
        flush_worker
        fork_child_exits
        immediate_recv
        immediate_send
        invalid_buffers
        kill_one_of_two_senders
        kill_receiver
        kill_receiver_default
        kill_with_living_child
        last_worker_leaves_nothing
        many_peers
        modify_endpoint
        mpich_start_up
        no_libc_patching
        no_signal_handlers
        open_mpi_memory_events
        query_endpoint
        request_callback_after_return
        request_callback_frees_others
        request_callback_needs_progress
        request_callback_reenters
        request_cancel
        request_client_area
        request_free_pending
        request_no_immediate_completion
        request_release_pending
        seccomp_no_cma
        seccomp_one_side
        stock_address_refused
        stream_bytes
        tag_over_2gib
        tag_over_4gib
        threads_one_worker
        threads_serialized
        threads_single
        wakeup_ping_pong
        unexpected_budget
        worker_strangers
        wrong_secret
    }

    // Cases that go through all sizes also run with each protocol forced on them.
    mod sweeps(
        #[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
        over shm: Shm, tcp: Tcp,
            shm_all_rendezvous: Shm UCX_RNDV_THRESH = "0",
            tcp_all_rendezvous: Tcp UCX_RNDV_THRESH = "0",
            shm_all_eager: Shm UCX_RNDV_THRESH = "inf",
            tcp_all_eager: Tcp UCX_RNDV_THRESH = "inf",
            shm_am: Shm UCX_RNDV_SCHEME = "am",
            tcp_am: Tcp UCX_RNDV_SCHEME = "am",
            shm_get_zcopy: Shm UCX_RNDV_SCHEME = "get_zcopy",
            tcp_get_zcopy: Tcp UCX_RNDV_SCHEME = "get_zcopy",
            shm_tiny_rings: Shm UCX_SHM_RING_SIZE = "4k",
            shm_tiny_rings_all_eager: Shm UCX_SHM_RING_SIZE = "4k" UCX_RNDV_THRESH = "inf"
    ) {
        absent_sender
        am_datatypes
        am_headers
        am_order
        close_force_cancels_sends
        connect_to_self
        dt_generic_cuts
        dt_generic_short_pack
        dt_generic_unpack_fails
        dt_pairings
        dt_truncate
        request_on_stack
        rma_remap
        tag_cancel_recv
        tag_order
        tag_probe
        tag_sync
        tag_truncate
    }

    // These use no transport, or choose their own.
    mod once(
        #[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
        over shm: Shm
    ) {
        config_prefix_modify_print
        query_context
        query_datatype
        query_request
        query_worker
        unreachable_by_settings
        unreachable_once_gone
    }

    mod tcp_only(
        #[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
        over tcp: Tcp
    ) {
        net_only_address
        tcp_port_range
    }

    mod two_users(
        #[cfg_attr(no_second_user, ignore = "only root can run a process as another user")]
        over shm: Shm
    ) {
        shm_other_user
    }

    mod containers(
        #[cfg_attr(no_containers, ignore = "this user cannot make pid, mount and user namespaces")]
        over shm: Shm, tcp: Tcp
    ) {
        damaged_address
        kill_leaves_nothing
        kill_leaves_nothing_of_tags
        listener_strangers
        pid_ipc_namespaces
        pid_namespaces
        put_out_of_range
        shm_1m
        shm_64k
        unmapped_send_buffer
        user_namespaces
    }

    mod ipv6(
        #[cfg_attr(no_ipv6, ignore = "this user cannot make a network namespace that has IPv6")]
        over tcp: Tcp
    ) {
        tcp_ipv6_only
    }

    // To enable one, move it to `cases`, or to `containers` if its table says ISOLATED.
    mod not_enabled(
        #[ignore = "needs a feature that rucx does not have yet"]
        over shm: Shm, tcp: Tcp
    ) {
        tag_cancel_send
    }

    mod timed(
        #[ignore = "measures speed, so it needs an idle machine"]
        over shm: Shm, tcp: Tcp
    ) {
        startup_time
    }
}

#[test]
fn every_case_is_listed() {
    let table = run(Command::new(program()).arg("list"), LIMIT).expect_success();
    let written: BTreeSet<_> = table.lines().filter_map(|line| line.split_whitespace().next()).collect();
    let unlisted: Vec<_> = written.symmetric_difference(&LISTED.iter().copied().collect()).copied().collect();
    assert!(unlisted.is_empty(), "in only one of c/cases and this file: {unlisted:?}");
}
