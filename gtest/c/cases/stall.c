/* Stall reports. Rank 0 waits for rank 1. */
#include "harness.h"

enum { TIMEOUT = 2 };

static void start_watchful(uint64_t features, bool connected)
{
    setenv("UCX_STALL_TIMEOUT", "2s", 1);
    start(UCP_FEATURE_TAG | features);
    if (connected)
        swap_patterns(ep_to(1 - rank), MIB, 1);
    capture_output();
    barrier();
}

static void expect_one_report(const char *resource)
{
    double began = now();
    while (!count_output("stalled") && now() < began + TIMEOUT + 5)
        progress();
    CHECK(now() > began + TIMEOUT - 1, "a stall was reported after only %.1f s", now() - began);
    progress_for(1.5);
    CHECK(count_output("stalled") == 1, "%d stalls were reported", count_output("stalled"));
    CHECK(count_output("check"), "the report has no advice");
    CHECK(count_output(resource), "the report does not mention '%s'", resource);
}

static void expect_report_on_peer(const char *resource)
{
    char name[32];
    snprintf(name, sizeof name, "pid %d over", board->rank[1].pid);
    expect_one_report(resource);
    expect_output(name);
    continue_rank(1);
}

/* Rank 0 sends to a stopped rank 1, which later gets all of it. */
static void stall_sends(bool connected, size_t length, int count, const char *resource)
{
    struct op ops[count];
    start_watchful(0, connected);
    if (rank == 0) {
        void *buffer = patterned(length, 2);
        stop_rank(1);
        for (int i = 0; i < count; i++)
            post_send(&ops[i], ep_to(1), buffer, length, 2);
        expect_report_on_peer(resource ? resource : uses_transport(ep_to(1), "tcp") ? "TCP socket" : "ring is full");
    }
    barrier();
    for (int i = 0; i < count; i++)
        if (rank == 0)
            expect_ok(op_wait(&ops[i]), "send");
        else
            recv_pattern(length, 2);
    finish();
}

static void stall_of_flood(void)
{
    stall_sends(true, 16 * KIB, 2048, NULL);
}

static void stall_of_offer(void)
{
    stall_sends(true, MIB, 1, "does not answer");
}

static void stall_despite_trickle(void)
{
    struct op op;
    start_watchful(0, true);
    if (rank == 0) {
        stop_rank(1);
        post_send(&op, ep_to(1), patterned(MIB, 2), MIB, 2);
        for (int i = 0; i < 4 * (TIMEOUT + 4) && !count_output("stalled"); i++) {
            send_pattern(ep_to(1), 8, 3);
            progress_for(0.25);
        }
        expect_output("stalled");
        expect_ok(flush_ep(ep_to(1)), "a flush, which does not wait for an unmatched send");
        continue_rank(1);
    }
    barrier();
    if (rank == 0)
        expect_ok(op_wait(&op), "send");
    else
        recv_pattern(MIB, 2);
    finish();
}

static void stall_of_connection(void)
{
    stall_sends(false, 8, 1, "has not let us connect");
}

static void stall_of_flush(void)
{
    struct op op;
    start_watchful(RMA_FEATURES, true);
    if (rank == 1) {
        publish_region(register_region(map_pages(KIB), KIB), 0);
    } else {
        struct remote remote = import_region(1);
        stop_rank(1);
        expect_ok(request_wait(ucp_put_nbx(ep_to(1), "x", 1, remote.base, remote.key, &(ucp_request_param_t){0})),
                  "put");
        ucp_request_param_t param = send_param(&op);
        op_started(&op, ucp_ep_flush_nbx(ep_to(1), &param));
        expect_report_on_peer("does not answer");
        expect_ok(op_wait(&op), "flush");
        ucp_rkey_destroy(remote.key);
    }
    finish();
}

static void stall_of_data(void)
{
    struct op op;
    setenv("UCX_RNDV_SCHEME", "am", 1); /* or the receiver would finish alone */
    start_watchful(0, true);
    if (rank == 1) {
        send_pattern(ep_to(0), 8 * MIB, 2);
    } else {
        await_probe(2, 0, &(ucp_tag_recv_info_t){0});
        stop_rank(1);
        post_recv(&op, map_pages(8 * MIB), 8 * MIB, 2, EXACT_TAG);
        expect_report_on_peer("matched message");
        expect_ok(op_wait(&op), "receive");
    }
    finish();
}

static void stall_of_listener(void)
{
    struct sockaddr_in address;
    start_watchful(0, true);
    ucp_listener_h listener = serve_rank_1(&address);
    ucp_ep_h ep = rank == 1 ? begin_connecting(&address) : NULL;
    if (rank == 1)
        expect_one_report("neither accepted nor rejected");
    barrier();
    ep = ep ? ep : accept_client();
    swap_patterns(ep, 8, 2);
    close_ep(ep, 0);
    if (listener)
        ucp_listener_destroy(listener);
    finish();
}

/* Rank 1 computes meanwhile. */
static void waiting_is_no_stall(void)
{
    struct op receive, send;
    start_watchful(0, true);
    if (rank == 0) {
        post_recv(&receive, poisoned(8), 8, 3, EXACT_TAG);
        post_send(&send, ep_to(1), patterned(MIB, 2), MIB, 2);
        progress_for(3 * TIMEOUT);
    }
    barrier_without_progress();
    if (rank == 0) {
        expect_ok(op_wait(&send), "send");
        expect_ok(op_wait(&receive), "receive");
    } else {
        recv_pattern(MIB, 2);
        send_pattern(ep_to(0), 8, 3);
    }
    CHECK(!count_output("stalled"), "a stall was reported");
    finish();
}

CASES({"stall_of_flood", stall_of_flood, 2, "a full ring or socket is reported once, with the peer"},
      {"stall_of_offer", stall_of_offer, 2, "so is a large send to a stopped peer"},
      {"stall_despite_trickle", stall_despite_trickle, 2, "short sends that still fit do not hide that"},
      {"stall_of_connection", stall_of_connection, 2, "so is a connection that is not let in"},
      {"stall_of_flush", stall_of_flush, 2, "so is a flush that gets no answer"},
      {"stall_of_data", stall_of_data, 2, "so is a matched receive whose data does not come"},
      {"stall_of_listener", stall_of_listener, 2, "so is a client that a server never answers"},
      {"waiting_is_no_stall", waiting_is_no_stall, 2, "an unmatched receive or send is not reported"})
