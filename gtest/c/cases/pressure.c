/* Full lanes and spent budgets. Rank 0 receives. */
#include "harness.h"

enum { LENGTH = 1000 };

/* ---- UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL ---- */

static const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};

static bool done_at_once(ucs_status_ptr_t result)
{
    CHECK(!UCS_PTR_IS_PTR(result), "an immediate operation returned a request");
    if (result)
        expect(UCS_PTR_STATUS(result), UCS_ERR_NO_RESOURCE, "an immediate operation");
    return !result;
}

static void immediate_send(void)
{
    char buffer[LENGTH];
    setenv("UCX_UNEXPECTED_BUDGET", "256k", 1);
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), MIB, 0);
    barrier();
    if (rank == 1) {
        step("sending until refused");
        CHECK(!done_at_once(ucp_tag_send_nbx(ep_to(0), poisoned(8 * MIB), 8 * MIB, 1, &at_once)), "8 MiB left at once");
        for (;; board->word[0]++) {
            fill(buffer, sizeof buffer, 1 + board->word[0]);
            if (!done_at_once(ucp_tag_send_nbx(ep_to(0), buffer, LENGTH, 1 + board->word[0], &at_once)))
                break;
        }
        CHECK(board->word[0] > 0, "an idle endpoint refused a small send");
    }
    barrier_without_progress();
    if (rank == 1) {
        send_pattern(ep_to(0), 8, 0);
    } else {
        for (int i = 0; i < board->word[0]; i++)
            recv_pattern(LENGTH, 1 + i);
        recv_pattern(8, 0);
        CHECK(!ucp_tag_probe_nb(worker, 0, 0, 0, &(ucp_tag_recv_info_t){0}), "a refused send arrived");
    }
    finish();
}

static void immediate_recv(void)
{
    start(UCP_FEATURE_TAG);
    char *refused = poisoned(LENGTH), *buffer = poisoned(LENGTH);
    if (rank == 0)
        CHECK(!done_at_once(ucp_tag_recv_nbx(worker, refused, LENGTH, 1, EXACT_TAG, &at_once)), "nothing was received");
    barrier();
    if (rank == 1) {
        send_pattern(ep_to(0), LENGTH, 1);
    } else {
        await_probe(1, 0, &(ucp_tag_recv_info_t){0});
        CHECK(done_at_once(ucp_tag_recv_nbx(worker, buffer, LENGTH, 1, EXACT_TAG, &at_once)), "a message was missed");
        verify(buffer, LENGTH, 1);
        CHECK(untouched(refused, LENGTH), "the refused receive was posted");
    }
    finish();
}

/* ---- UCX_UNEXPECTED_BUDGET ---- */

enum { FLOOD = 200, FLOOD_TAGS = 0x1000, MARKER = 1 };

static void overflow_and_recover(void)
{
    static struct op ops[FLOOD];
    /* Markers match although what came before them has spent the budget. */
    for (int i = 0; i < FLOOD; i++) {
        if (rank == 1)
            post_send(&ops[i], ep_to(0), patterned(LENGTH, FLOOD_TAGS + i), LENGTH, FLOOD_TAGS + i);
        if (i % 20 == 19)
            swap_patterns(ep_to(1 - rank), 8, MARKER);
    }
    CHECK(rank == 0 || !op_done(&ops[FLOOD - 1]), "a send far past the budget did not wait");
    barrier();
    for (int i = 0; i < FLOOD; i++) {
        char buffer[LENGTH];
        if (rank == 0)
            post_recv(&ops[i], buffer, LENGTH, FLOOD_TAGS, FLOOD_TAGS);
        expect_ok(op_wait(&ops[i]), "a message of the flood");
        if (rank == 0)
            expect_pattern(buffer, &ops[i].info, LENGTH, FLOOD_TAGS + i);
    }
    swap_patterns(ep_to(1 - rank), 8, MARKER);

    step("sending eagerly again");
    if (rank == 1)
        send_pattern(ep_to(0), LENGTH, 2);
    barrier();
    if (rank == 0)
        recv_pattern(LENGTH, 2);
}

static void unexpected_budget(void)
{
    setenv("UCX_UNEXPECTED_BUDGET", "8k", 1);
    start(UCP_FEATURE_TAG);
    for (int round = 0; round < 3; round++) {
        step("flood %d", round);
        overflow_and_recover();
    }
    finish();
}

/* ---- More peers than a doorbell has bits ---- */

enum { PEERS = 80 };

static void many_peers(void)
{
    ucp_worker_h workers[PEERS];
    ucp_ep_h eps[PEERS];
    setenv("UCX_SHM_RING_BUDGET", "32k", 1);
    start(UCP_FEATURE_TAG);
    ucp_worker_h first = worker;
    for (int i = 0; i < PEERS; i++) {
        if (rank == 1)
            expect_ok(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "ucp_worker_create");
        workers[i] = worker;
        exchange_addresses();
        eps[i] = open_ep(1 - rank, UCP_ERR_HANDLING_MODE_NONE);
    }
    /* Each peer is quiet while all the others have their turn. */
    for (int turn = 0; turn < 6 * PEERS; turn++) {
        int peer = turn * 37 % PEERS;
        step("turn %d, with peer %d", turn, peer);
        worker = workers[peer];
        swap_patterns(eps[peer], sizes[turn % (SIZE_COUNT - 1)], turn);
        expect_ok(flush_ep(eps[peer]), "flush");
    }
    barrier();
    for (int i = 0; rank == 1 && i < PEERS; i++)
        ucp_worker_destroy(workers[i]);
    worker = first;
    finish();
}

CASES({"immediate_send", immediate_send, 2, "a send that must end at once does so, or sends nothing"},
      {"immediate_recv", immediate_recv, 2, "a receive that must end at once does so, or posts nothing"},
      {"unexpected_budget", unexpected_budget, 2, "past the budget senders wait, keep order, and later go on"},
      {"many_peers", many_peers, 2, "80 peers of one worker share a tiny ring budget"})
