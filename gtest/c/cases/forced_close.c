/* Closing an endpoint by force, with sends in every stage. Rank 0 receives. */
#include "harness.h"

enum { SENDS = 6, OTHER_TAG = 100 };
static const size_t lengths[SENDS] = {20000, 24 * MIB, 100, 3 * MIB, 5000, 0};

static void receive_what_is_left(enum arrival arrival, ucp_tag_t tag)
{
    struct op ops[SENDS];
    void *buffers[SENDS];
    for (int i = 0; i < SENDS; i++)
        buffers[i] = poisoned(lengths[i]);
    if (arrival == UNEXPECTED) {
        barrier();
        barrier();
    }
    for (int i = 0; i < SENDS; i++)
        post_recv(&ops[i], buffers[i], lengths[i], tag + i, EXACT_TAG);
    if (arrival == EXPECTED) {
        barrier();
        barrier();
    }
    recv_pattern(MIB, OTHER_TAG);
    /* By this one, all that is ever going to match has matched. */
    recv_pattern(8, OTHER_TAG + 1);
    for (int i = 0; i < SENDS; i++) {
        op_cancel(&ops[i]);
        if (op_wait(&ops[i]) == UCS_OK)
            expect_pattern(buffers[i], &ops[i].info, lengths[i], tag + i);
        else
            CHECK(!(board->word[0] >> i & 1), "send %d succeeded, but its receive did not", i);
        free(buffers[i]);
    }
}

/* Returns how many sends were cancelled. */
static int send_and_close(int progress_calls, ucp_tag_t tag)
{
    struct op ops[SENDS], other;
    void *buffers[SENDS], *other_buffer = patterned(MIB, OTHER_TAG);
    ucp_ep_h ep = open_ep(0, UCP_ERR_HANDLING_MODE_PEER);
    for (int i = 0; i < SENDS; i++)
        buffers[i] = patterned(lengths[i], tag + i);
    barrier();
    post_send(&other, ep_to(0), other_buffer, MIB, OTHER_TAG);
    for (int i = 0; i < SENDS; i++)
        (i == 4 ? post_sync_send : post_send)(&ops[i], ep, buffers[i], lengths[i], tag + i);
    while (progress_calls--)
        progress();
    expect_ok(close_ep(ep, UCP_EP_CLOSE_FLAG_FORCE), "a forced close");

    int cancelled = 0, succeeded = 0;
    for (int i = 0; i < SENDS; i++) {
        if (op_wait(&ops[i]) == UCS_OK) {
            succeeded |= 1 << i;
        } else {
            expect(ops[i].status, UCS_ERR_CANCELED, "a send under a forced close");
            cancelled++;
        }
        memset(buffers[i], 0, lengths[i]);
    }
    board->word[0] = succeeded;
    barrier();
    expect_ok(op_wait(&other), "a send on another endpoint");
    send_pattern(ep_to(0), 8, OTHER_TAG + 1);
    for (int i = 0; i < SENDS; i++)
        free(buffers[i]);
    free(other_buffer);
    return cancelled;
}

static void close_force_cancels_sends(void)
{
    static const int progress_calls[] = {0, 0, 3, 30, 100}; /* the first round also finds the link unconnected */
    start(UCP_FEATURE_TAG);
    ucp_tag_t tag = 1000;
    int cancelled = 0;
    for (size_t i = 0; i < COUNT(progress_calls); i++)
        for (enum arrival arrival = UNEXPECTED; arrival <= EXPECTED; arrival++, tag += SENDS) {
            step("closing after %d progress calls, %s", progress_calls[i], arrival_name(arrival));
            if (rank == 0)
                receive_what_is_left(arrival, tag);
            else
                cancelled += send_and_close(progress_calls[i], tag);
            barrier();
        }
    CHECK(rank == 0 || cancelled > 0, "no send was cancelled");
    finish();
}

/* The first few have left, and the rest wait behind the long get. */
static void close_force_cancels_gets(void)
{
    static const size_t lengths[] = {8, 8, 4 * MIB, 100, 0, 8, 4 * MIB}; /* 0 is an atomic */
    start(UCP_FEATURE_TAG | RMA_FEATURES);
    struct window window = open_window(4 * MIB, false, ANY_ACCESS);
    swap_patterns(ep_to(1 - rank), 8, 1);
    if (rank == 1) {
        struct op ops[COUNT(lengths)], other;
        struct remote from = window.remote;
        char *buffer = map_pages(4 * MIB), *kept = patterned(KIB, 1);
        ucp_ep_h ep = open_ep(0, UCP_ERR_HANDLING_MODE_PEER);
        stop_rank(0);
        post_get(&other, kept, KIB, from, 0);
        for (size_t i = 0; i < COUNT(lengths); i++) {
            ucp_request_param_t param = send_param(&ops[i]);
            if (lengths[i]) {
                op_started(&ops[i], ucp_get_nbx(ep, buffer, lengths[i], from.base, from.key, &param));
                continue;
            }
            param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
            param.datatype = ucp_dt_make_contig(8);
            param.reply_buffer = buffer;
            op_started(&ops[i], ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, buffer, 1, from.base, from.key, &param));
        }
        expect_ok(close_ep(ep, UCP_EP_CLOSE_FLAG_FORCE), "close");
        for (size_t i = 0; i < COUNT(lengths); i++) {
            CHECK(op_done_by(&ops[i], now() + 2), "operation %zu outlasts its endpoint", i);
            expect(op_wait(&ops[i]), UCS_ERR_CANCELED, "an operation");
        }
        CHECK_SYS(mprotect(buffer, 4 * MIB, PROT_NONE) == 0);
        continue_rank(0);
        expect_ok(op_wait(&other), "another endpoint's get");
        CHECK(untouched(kept, KIB), "another endpoint's get has the wrong data");
        expect_ok(flush_ep(ep_to(0)), "flush");
    }
    close_window(window);
    finish();
}

CASES({"close_force_cancels_gets", close_force_cancels_gets, 2, "a forced close does not wait for gets or atomics"},
      {"close_force_cancels_sends", close_force_cancels_sends, 2, "cancelled sends never deliver wrong bytes"})
