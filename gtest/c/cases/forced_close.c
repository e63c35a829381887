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

CASES({"close_force_cancels_sends", close_force_cancels_sends, 2, "cancelled sends never deliver wrong bytes"})
