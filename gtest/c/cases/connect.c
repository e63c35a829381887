/* Making connections. */
#include "harness.h"

/* Sends every size under one tag, without waiting, so that the first messages queue behind the connection's set-up. */
static void post_all_sizes(struct op *ops, ucp_ep_h ep, ucp_tag_t tag)
{
    static void *source;
    free(source); /* the last batch has been awaited */
    source = patterned(MAX_SIZE, tag);
    for (int i = 0; i < SIZE_COUNT; i++)
        post_send(&ops[i], ep, source, sizes[i], tag);
}

static void await_all_sizes(struct op *ops)
{
    for (int i = 0; i < SIZE_COUNT; i++)
        expect_ok(op_wait(&ops[i]), "send");
}

static void recv_all_sizes(ucp_tag_t tag)
{
    for (int i = 0; i < SIZE_COUNT; i++)
        recv_pattern(sizes[i], tag);
}

static void transfer_to_self(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    void *source = patterned(length, tag);
    for (int synchronous = 0; synchronous < 2; synchronous++) {
        struct op send, receive;
        void *target = poisoned(length);
        if (arrival == EXPECTED)
            post_recv(&receive, target, length, tag, EXACT_TAG);
        (synchronous ? post_sync_send : post_send)(&send, ep_to(rank), source, length, tag);
        if (arrival == UNEXPECTED) {
            await_probe(tag, 0, &receive.info);
            CHECK(!synchronous || !op_done_by(&send, now() + 0.001), "a synchronous send completed unmatched");
            post_recv(&receive, target, length, tag, EXACT_TAG);
        }
        expect_ok(op_wait(&send), "send");
        expect_ok(op_wait(&receive), "receive");
        expect_pattern(target, &receive.info, length, tag);
        free(target);
    }
    free(source);
}

static void connect_to_self(void)
{
    start(UCP_FEATURE_TAG);
    for_each_size_and_arrival(transfer_to_self);
    CHECK(uses_transport(ep_to(rank), "self"), "the self transport was not used");
    finish();
}

static void connect_both_at_once(void)
{
    uint64_t seed = rank;
    for (int round = 0; round < 50; round++) {
        struct op ops[SIZE_COUNT];
        start(UCP_FEATURE_TAG);
        step("round %d", round);
        /* Spinning starts the two within microseconds; the pause then varies who is first. */
        for (board->word[0]++; board->word[0] < 2 * (round + 1);)
            ;
        for (double end = now() + next_random(&seed) % 100 * 1e-6; now() < end;)
            ;
        post_all_sizes(ops, ep_to(1 - rank), round);
        recv_all_sizes(round);
        await_all_sizes(ops);
        finish();
    }
}

/* Rank 0 never makes an endpoint, yet has to answer rendezvous and synchronous sends. */
static void connect_one_sided(void)
{
    start(UCP_FEATURE_TAG);
    if (rank == 0) {
        recv_all_sizes(1);
        recv_pattern(8, 2);
    } else {
        struct op ops[SIZE_COUNT];
        post_all_sizes(ops, ep_to(0), 1);
        await_all_sizes(ops);
        post_sync_send(ops, ep_to(0), patterned(8, 2), 8, 2);
        expect_ok(op_wait(ops), "synchronous send");
    }
    finish();
}

static void connect_after_messages_arrived(void)
{
    struct op ops[SIZE_COUNT], last;
    start(UCP_FEATURE_TAG);
    if (rank == 0) {
        await_probe(2, 0, &last.info);
        step("connecting back, with messages waiting");
        post_all_sizes(ops, ep_to(1), 1);
        recv_pattern(0, 2);
    } else {
        post_all_sizes(ops, ep_to(0), 1);
        send_pattern(ep_to(0), 0, 2);
    }
    recv_all_sizes(1);
    await_all_sizes(ops);
    finish();
}

CASES({"connect_to_self", connect_to_self, 1, "a worker sends to itself", NO_PEERS},
      {"connect_both_at_once", connect_both_at_once, 2, "fresh workers connect to each other at the same moment"},
      {"connect_one_sided", connect_one_sided, 2, "a receiver needs no endpoint"},
      {"connect_after_messages_arrived", connect_after_messages_arrived, 2,
       "messages outlast the receiver's own connect"})
