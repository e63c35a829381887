//! The black-box cases in `c/cases`, on every transport. `ucp-cases list` says what each one promises.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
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
fn run_case(name: &str, tl: Tl, adjust: impl FnOnce(&mut Command)) -> Result<String, String> {
    let install = Install::get();
    let mut command = install.command(&program(), tl);
    adjust(command.arg(name).arg(install.ucp_library()).arg(install.lane_names(tl)));
    let _cores = reserve_cores();
    run(&mut command, LIMIT).into_result()
}

/// Makes a module of tests from each group of cases. A group's attributes give its transports and settings.
macro_rules! case_groups {
    ($(mod $group:ident $attributes:tt { $($case:ident)* })*) => {
        $(mod $group {
            use super::*;
            $(case_groups!(@test $case $attributes);)*
        })*
        const LISTED: &[&str] = &[$($(stringify!($case),)*)*];

        #[test]
        #[ignore = "needs valgrind, and is slow"]
        fn under_valgrind() {
            let cases = [$($(case_groups!(@defaults $case $attributes),)*)*].concat();
            rucx_gtest::memcheck(&cases, run_case);
        }
    };
    // The case on each of its transports, without settings.
    (@defaults $case:ident ($(#[$attribute:meta])* over $($variant:ident: $tl:ident $($name:ident = $value:literal)*),*)) => {
        [$((Tl::$tl, stringify!($($name)*))),*]
            .iter()
            .filter_map(|(tl, settings)| settings.is_empty().then_some((stringify!($case), *tl)))
            .collect::<Vec<_>>()
    };
    (@test $case:ident ($(#[$attribute:meta])* over $($variant:ident: $tl:ident $($name:ident = $value:literal)*),*)) => {
        #[rstest]
        $(#[case::$variant(Tl::$tl, &[$((stringify!($name), $value)),*])])*
        $(#[$attribute])*
        fn $case(#[case] tl: Tl, #[case] settings: &[(&str, &str)]) {
            let result = run_case(stringify!($case), tl, |command| _ = command.envs(settings.iter().copied()));
            print!("{}", result.unwrap_or_else(|report| panic!("{report}")));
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
        am_completes_before_reply
        am_declined
        am_kept_until_released
        am_no_handler
        am_released_unfetched
        am_rendezvous
        am_reply_by_own_endpoint
        am_reply_without_endpoint
        atomic_all_ops
        atomic_contended
        atomic_older_forms
        burst_from_sleeping_sender
        cancel_many_sends
        cancel_send_before_connecting
        cancel_send_decided_at_once
        cancel_send_to_absent_receiver
        churn_by_address
        churn_by_listener
        churn_of_workers
        churn_without_traffic
        close_after_peer_left
        close_flushes_and_is_local
        close_force_needs_error_handling
        close_then_exit
        close_with_acknowledgement_queued
        closed_endpoint_refused
        config_typos
        connect_after_messages_arrived
        connect_both_at_once
        connect_one_sided
        context_info_for_open_mpi
        death_logged_once
        death_while_away
        deep_queue_of_messages
        deep_queue_of_receives
        deprecated_nb
        deprecated_nbr
        destroy_with_work_left_over
        dt_generic_cancel
        dt_generic_unexpected
        exit_is_no_death
        failing_exit_is_a_death
        flood_bounded
        flood_of_atomics
        flood_of_puts
        flush_amid_gets
        flush_endpoint
        flush_worker
        fork_child_exits
        immediate_recv
        immediate_send
        invalid_buffers
        key_damaged
        key_pointer
        kill_during_one_sided
        kill_during_receive
        kill_one_of_two_senders
        kill_owner_of_mapped_memory
        kill_receiver
        kill_receiver_default
        kill_with_living_child
        last_worker_leaves_nothing
        listener_absent
        listener_accept_handler
        listener_client_id
        listener_close_modes
        listener_conn_handler
        listener_data_outlasts_close
        listener_flush_after_lost_send
        listener_flush_awaits_answer
        listener_other_worker
        listener_own_client
        listener_port_reuse
        listener_posts_before_accept
        listener_puts_before_accept
        listener_reject
        listener_socket_addresses
        many_peers
        memory_outnumbers_descriptors
        modify_endpoint
        mpich_start_up
        no_libc_patching
        no_signal_handlers
        open_mpi_memory_events
        out_of_descriptors_accepting
        out_of_descriptors_dialing
        out_of_mappings
        out_of_memory_flooded
        out_of_memory_posting
        out_of_memory_sending
        put_immediate
        query_endpoint
        query_performance
        request_callback_after_return
        request_callback_frees_others
        request_callback_needs_progress
        request_callback_reenters
        request_cancel
        request_client_area
        request_free_pending
        request_no_immediate_completion
        request_release_pending
        rma_after_unmap
        rma_behind_full_ring
        rma_behind_generic_send
        rma_bounds
        rma_empty_without_key
        rma_past_unexpected_budget
        rma_permissions
        seccomp_no_cma
        seccomp_one_side
        sleeping_server_rests
        small_file_limit
        stall_despite_trickle
        stall_of_connection
        stall_of_data
        stall_of_flood
        stall_of_flush
        stall_of_listener
        stall_of_offer
        stock_address_refused
        stopped_peer_lives
        strangers_yield_descriptors
        stream_before_endpoint
        stream_bytes
        stream_cancel
        stream_datatypes
        stream_paused
        stream_paused_then_abandoned
        stream_paused_then_forced
        stream_poll
        stream_waitall
        stream_whole_elements
        tag_cancel_send
        tag_over_2gib
        tag_over_4gib
        thousand_peers
        threads_active_messages
        threads_one_sided
        threads_one_worker
        threads_serialized
        threads_single
        threads_streams
        unexpected_budget
        waiting_is_no_stall
        wakeup_blocked_sender
        wakeup_external_set
        wakeup_new_client
        wakeup_peer_death
        wakeup_ping_pong
        wakeup_progress_after_arm
        wakeup_signal
        wakeup_wait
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
        cancel_send_after_probe
        cancel_send_in_order
        close_force_cancels_gets
        close_force_cancels_sends
        connect_to_self
        dt_generic_cuts
        dt_generic_short_pack
        dt_generic_unpack_fails
        dt_pairings
        dt_truncate
        request_on_stack
        rma_absent_target
        rma_datatypes
        rma_fence
        rma_forms
        rma_remap
        tag_cancel_recv
        tag_order
        tag_probe
        tag_sync
        tag_truncate
    }

    // These use no transport, only shm, or choose their own.
    mod once(
        #[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
        over shm: Shm
    ) {
        config_prefix_modify_print
        deprecated_request_alloc
        direct_copy_into_fresh_memory
        exit_with_full_ring
        fork_amid_new_workers
        key_compare
        key_of_empty_region
        memory_advise
        memory_bad_parameters
        memory_map
        memory_print_info
        query_context
        query_datatype
        query_library
        query_request
        query_worker
        unreachable_by_settings
        unreachable_once_gone
        unreachable_without_rdma
    }

    mod tcp_only(
        #[cfg_attr(no_private_network, ignore = "this user cannot make a network namespace")]
        over tcp: Tcp
    ) {
        net_only_address
        silent_host_busy
        silent_host_closed_window
        silent_host_idle
        stopped_peer_lives_overrun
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
        listener_ipv6
        tcp_ipv6_only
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

/// The `ucp_` names among the dynamic symbols that `nm` lists with `filter`.
fn ucp_symbols(file: &Path, filter: &str) -> BTreeSet<String> {
    let listing =
        run(Command::new("nm").args(["--dynamic", "--portability", filter]).arg(file), LIMIT).expect_success();
    listing.split_whitespace().filter(|word| word.starts_with("ucp_")).map(String::from).collect()
}

#[test]
fn every_function_is_called() {
    /// For GPU kernels, and unsupported.
    const EXCEPTIONS: [&str; 6] = [
        "ucp_device_counter_init",
        "ucp_device_counter_read",
        "ucp_device_get_mem_list_length",
        "ucp_device_local_mem_list_create",
        "ucp_device_mem_list_release",
        "ucp_device_remote_mem_list_create",
    ];
    let exported = ucp_symbols(&Install::get().ucp_library(), "--defined-only");
    let uncalled = &exported - &ucp_symbols(&program(), "--undefined-only");
    assert_eq!(uncalled, EXCEPTIONS.map(String::from).into(), "write a case for each function that has none");
}
