/* What survivors make of a peer that dies, exits, stops or falls silent. Rank 0 survives. */
#include "harness.h"

#include <net/if.h>
#include <sys/ioctl.h>

enum { VICTIM = 1 };
#define LARGE (64 * MIB)

/* Returns how log lines name the victim. */
static const char *start_and_listen(uint64_t features)
{
    static char name[32];
    start(UCP_FEATURE_TAG | features);
    if (rank <= VICTIM)
        swap_patterns(ep_to(1 - rank), MIB, 1);
    capture_output();
    barrier();
    snprintf(name, sizeof name, "pid %d ", board->rank[VICTIM].pid);
    return name;
}

static void expect_mentions(const char *name, int wanted)
{
    CHECK(count_output(name) == wanted, "the log names the peer %d times, not %d", count_output(name), wanted);
}

static void expect_failure(struct op *op, double seconds, const char *what)
{
    CHECK(op_done_by(op, now() + seconds), "%s is still pending after %g s", what, seconds);
    CHECK(op_wait(op) != UCS_OK, "%s reported success", what);
}

static void death_logged_once(void)
{
    struct op receive, send;
    const char *name = start_and_listen(0);
    if (rank == VICTIM)
        sleep_until_killed();
    post_recv(&receive, poisoned(8), 8, 2, EXACT_TAG);
    kill_rank(VICTIM);
    progress_for(0.3);
    expect_mentions(name, 1);
    post_send(&send, ep_to(VICTIM), "x", 1, 2);
    expect_failure(&send, 0.1, "a send");
    expect_mentions(name, 1);
    CHECK(!op_done(&receive), "a receive that had not matched has ended");
    send_pattern(ep_to(0), 8, 2);
    expect_ok(op_wait(&receive), "the receive");
    finish();
}

static void death_while_away(void)
{
    const char *name = start_and_listen(0);
    if (rank == VICTIM)
        sleep_until_killed();
    kill_rank(VICTIM);
    for (double end = now() + 2; !count_output(name) && now() < end;)
        usleep(1000);
    expect_mentions(name, 1);
    finish();
}

static void await_victim(void)
{
    while (!board->rank[VICTIM].gone)
        progress();
    progress_for(0.3);
}

static void exit_is_no_death(void)
{
    start_and_listen(0);
    if (rank == 2) {
        send_pattern(ep_to(0), 8, 2);
        close_worker();
    }
    if (rank != 0)
        exit(0);
    recv_pattern(8, 2);
    await_victim();
    expect_mentions("pid ", 0);
    finish();
}

static void end_quietly(void)
{
    _exit(0); /* for the runner */
}

static void failing_exit_is_a_death(void)
{
    atexit(end_quietly); /* runs after the library's hook */
    const char *name = start_and_listen(0);
    if (rank == VICTIM)
        exit(3);
    await_victim();
    expect_mentions(name, 1);
    finish();
}

static void kill_during_one_sided(void)
{
    struct op ops[4];
    const char *name = start_and_listen(RMA_FEATURES);
    if (rank == VICTIM) {
        publish_region(register_region(map_pages(LARGE), LARGE), 0);
        sleep_until_killed();
    }
    struct remote remote = import_region(VICTIM);
    ucp_ep_h ep = ep_to(VICTIM);
    stop_rank(VICTIM);
    ucp_request_param_t param = send_param(&ops[0]);
    op_started(&ops[0], ucp_get_nbx(ep, poisoned(8), 8, remote.base, remote.key, &param));
    param = send_param(&ops[1]);
    op_started(&ops[1], ucp_get_nbx(ep, map_pages(LARGE), LARGE, remote.base, remote.key, &param));
    param = send_param(&ops[2]);
    op_started(&ops[2], ucp_put_nbx(ep, map_pages(LARGE), LARGE, remote.base, remote.key, &param));
    param = send_param(&ops[3]);
    op_started(&ops[3], ucp_ep_flush_nbx(ep, &param));
    progress_for(0.05);
    kill_rank(VICTIM);
    for (size_t i = 0; i < COUNT(ops); i++)
        expect_failure(&ops[i], 2, "a one-sided operation");
    expect_mentions(name, 1);
    ucp_rkey_destroy(remote.key);
    finish();
}

/* Nothing has connected the two, and the survivor makes no progress, as when it spins on a lock. */
static void kill_owner_of_mapped_memory(void)
{
    start(UCP_FEATURE_TAG | RMA_FEATURES);
    if (rank == VICTIM) {
        publish_region(register_region(NULL, KIB), 0);
        sleep_until_killed();
    }
    struct remote remote = import_region(VICTIM);
    char byte;
    expect_ok(get(ep_to(VICTIM), &byte, 1, remote, 0), "get");
    kill_rank(VICTIM);
    for (double end = now() + 2; get(ep_to(VICTIM), &byte, 1, remote, 0) == UCS_OK;)
        CHECK(now() < end, "gets still succeed 2 s after the death");
    ucp_rkey_destroy(remote.key);
    finish();
}

static void exit_with_full_ring(void)
{
    static const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    const char *name = start_and_listen(0);
    if (rank == VICTIM) {
        stop_rank(0);
        while (!ucp_tag_send_nbx(ep_to(0), name, 8, 2, &at_once)) {
        }
        exit(0);
    }
    await_victim();
    if (rank == 2)
        continue_rank(0);
    else
        expect_mentions(name, 0);
    finish();
}

static void kill_during_receive(void)
{
    struct op op;
    setenv("UCX_RNDV_SCHEME", "am", 1); /* or the receiver would finish alone */
    const char *name = start_and_listen(0);
    if (rank == VICTIM) {
        post_send(&op, ep_to(0), map_pages(LARGE), LARGE, 2);
        for (;;)
            progress();
    }
    await_probe(2, 0, &(ucp_tag_recv_info_t){0});
    stop_rank(VICTIM);
    post_recv(&op, map_pages(LARGE), LARGE, 2, EXACT_TAG);
    progress_for(0.05);
    kill_rank(VICTIM);
    expect_failure(&op, 2, "a matched receive");
    expect_mentions(name, 1);
    finish();
}

/* ---- Silence ---- */

enum { SILENCE_LIMIT = 2, FLOOD = 128 };

static const char *start_impatient(void)
{
    setenv("UCX_TCP_KEEPIDLE", "1s", 1);
    setenv("UCX_TCP_KEEPINTVL", "1s", 1);
    setenv("UCX_TCP_KEEPCNT", "1", 1);
    setenv("UCX_RNDV_THRESH", "inf", 1);
    return start_and_listen(0);
}

/* More than any socket takes. */
static void flood_stopped_victim(struct op *ops)
{
    void *buffer = patterned(MIB / 2, 2);
    stop_rank(VICTIM);
    for (int i = 0; i < FLOOD; i++)
        post_send(&ops[i], ep_to(VICTIM), buffer, MIB / 2, 2);
}

/* Small messages overrun a small buffer. The peer's kernel then drops some, and takes its window back. */
static void stopped_peer_lives_overrun(void)
{
    struct op op;
    setenv("UCX_TCP_RCVBUF", "200k", 1);
    setenv("UCX_TCP_SNDBUF", "64k", 1);
    const char *name = start_impatient();
    if (rank == 0) {
        stop_rank(VICTIM);
        do {
            usleep(500);
            post_send(&op, ep_to(VICTIM), patterned(1900, 2), 1900, 2);
            board->word[0]++;
        } while (op_done_by(&op, now() + 1) && op_wait(&op) == UCS_OK);
        CHECK(!op_done_by(&op, now() + 6 * SILENCE_LIMIT), "a send to a stopped peer has ended");
        continue_rank(VICTIM);
        expect_ok(op_wait(&op), "send");
    }
    barrier();
    for (int i = 0; rank == VICTIM && i < board->word[0]; i++)
        recv_pattern(1900, 2);
    expect_mentions(name, 0);
    finish();
}

static void stopped_peer_lives(void)
{
    struct op ops[FLOOD];
    const char *name = start_impatient();
    if (rank == 0) {
        flood_stopped_victim(ops);
        CHECK(!op_done_by(&ops[FLOOD - 1], now() + 4 * SILENCE_LIMIT), "a send to a stopped peer has ended");
        continue_rank(VICTIM);
    }
    barrier();
    for (int i = 0; i < FLOOD; i++)
        if (rank == 0)
            expect_ok(op_wait(&ops[i]), "send");
        else
            recv_pattern(MIB / 2, 2);
    expect_mentions(name, 0);
    finish();
}

/* The case has a network of its own. */
static void cut_network(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = 0};
    CHECK_SYS(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback) == 0);
}

static void expect_silence_noticed(struct op *op, const char *name)
{
    double cut = now();
    expect_failure(op, SILENCE_LIMIT + 8, "a send to a silent host");
    note("after %.1f s", now() - cut);
    expect_mentions(name, 1);
    expect_output("no longer answers");
    kill_rank(VICTIM);
    finish();
}

static void silent_host(bool is_busy)
{
    struct op op;
    const char *name = start_impatient();
    if (rank == VICTIM)
        sleep_until_killed();
    if (is_busy)
        cut_network();
    post_sync_send(&op, ep_to(VICTIM), "x", 1, 2);
    progress_for(0.3);
    cut_network();
    expect_silence_noticed(&op, name);
}

static void silent_host_idle(void)
{
    silent_host(false);
}

static void silent_host_busy(void)
{
    silent_host(true);
}

static void silent_host_closed_window(void)
{
    struct op ops[FLOOD];
    const char *name = start_impatient();
    if (rank == VICTIM)
        sleep_until_killed();
    flood_stopped_victim(ops);
    progress_for(0.5);
    cut_network();
    expect_silence_noticed(&ops[FLOOD - 1], name);
}

CASES({"death_logged_once", death_logged_once, 2, "a death is logged once, and unmatched receives stay"},
      {"death_while_away", death_while_away, 2, "it is logged while the survivor computes"},
      {"exit_is_no_death", exit_is_no_death, 3, "exit(0) is not logged, with or without destroying the worker"},
      {"failing_exit_is_a_death", failing_exit_is_a_death, 2, "exit(3) with a live worker is"},
      {"kill_during_one_sided", kill_during_one_sided, 2, "gets, puts and flushes fail within 2 s"},
      {"kill_owner_of_mapped_memory", kill_owner_of_mapped_memory, 2, "accesses to a dead peer's allocation fail"},
      {"exit_with_full_ring", exit_with_full_ring, 3, "exit(0) needs no room in the ring to be no death"},
      {"stopped_peer_lives_overrun", stopped_peer_lives_overrun, 2, "a stopped peer may overflow its buffer"},
      {"kill_during_receive", kill_during_receive, 2, "a matched receive fails within 2 s"},
      {"stopped_peer_lives", stopped_peer_lives, 2, "a stopped peer outlasts the limit on silence"},
      {"silent_host_idle", silent_host_idle, 2, "a host that falls silent on an idle connection is noticed"},
      {"silent_host_busy", silent_host_busy, 2, "so is one that owes acknowledgements"},
      {"silent_host_closed_window", silent_host_closed_window, 2, "so is one whose window was closed"})
