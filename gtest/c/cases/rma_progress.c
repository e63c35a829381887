/* One-sided operations that must not wait for their target, or for other traffic. Rank 0 owns the memory. */
#include "typed.h"

static void start_for_both(void)
{
    start(RMA_FEATURES | UCP_FEATURE_TAG);
}

/* Rank 0 makes no call until rank 1 has put, fetched and got. */
static void access_absent_target(struct window window)
{
    barrier_without_progress();
    for (int i = 0; rank == 1 && i < SIZE_COUNT; i++) {
        step("%zu bytes, with the target away", sizes[i]);
        char *source = patterned(sizes[i], i), *copy = poisoned(sizes[i]);
        uint64_t before, after;
        expect_ok(put(ep_to(0), source, sizes[i], window.remote, 8), "put");
        expect_ok(get(ep_to(0), copy, sizes[i], window.remote, 8), "get");
        verify(copy, sizes[i], i);
        expect_ok(fetch_add(window.remote, 0, 5, &before), "fetch-add");
        expect_ok(fetch_add(window.remote, 0, 0, &after), "fetch-add");
        CHECK(after == before + 5, "an add was lost");
        free(source), free(copy);
    }
    barrier_without_progress();
}

static void rma_absent_target(void)
{
    start_for_both();
    for_each_kind_of_memory(8 + MAX_SIZE, access_absent_target);
    finish();
}

/* Rank 1 first sends more tagged messages than a ring holds. Rank 0 receives them last. */
static void access_behind_tags(void (*meanwhile)(void))
{
    enum { MESSAGES = 200, LENGTH = 8000 };
    static struct op sends[MESSAGES];
    void *data = patterned(LENGTH, 1);
    start_for_both();
    struct window window = open_window(8 + MAX_SIZE, false, ANY_ACCESS);
    barrier_without_progress();
    for (int i = 0; rank == 1 && i < MESSAGES; i++)
        post_send(&sends[i], ep_to(0), data, LENGTH, 1);
    meanwhile();
    access_absent_target(window);
    close_window(window);
    for (int i = 0; i < MESSAGES; i++)
        if (rank == 0)
            recv_pattern(LENGTH, 1);
        else
            expect_ok(op_wait(&sends[i]), "send");
    finish();
}

static void rma_behind_full_ring(void)
{
    access_behind_tags(barrier_without_progress);
}

static void take_messages_in(void)
{
    progress_for(0.1);
}

static void rma_past_unexpected_budget(void)
{
    setenv("UCX_UNEXPECTED_BUDGET", "64k", 1);
    access_behind_tags(take_messages_in);
}

/* Only the owner may pack, so this send stands still for as long as rank 0 is away. */
static void rma_behind_generic_send(void)
{
    const size_t length = 16 * MIB;
    struct op op;
    start_for_both();
    struct window window = open_window(8 + MAX_SIZE, false, ANY_ACCESS);
    swap_patterns(ep_to(1 - rank), 8, 2);
    struct typed *data = rank == 0 ? typed_patterned(GENERIC, length, 1) : typed_poisoned(CONTIGUOUS, length, 1);
    if (rank == 0) {
        ucp_request_param_t param = with_datatype(send_param(&op), data);
        op_started(&op, ucp_tag_send_nbx(ep_to(1), data->buffer, data->count, 1, &param));
    } else {
        await_probe(1, 0, &op.info);
        typed_post_recv(&op, data, 1);
    }
    access_absent_target(window);
    step("unmapping");
    if (rank == 0)
        expect_ok(ucp_mem_unmap(context, window.region.handle), "ucp_mem_unmap");
    expect_ok(op_wait(&op), "the generic message");
    typed_verify(data, length, 1);
    if (rank == 1)
        ucp_rkey_destroy(window.remote.key);
    typed_free(data);
    finish();
}

/* Rank 1 always has gets under way, until a message that rank 0 sends after a flush. */
static void flush_amid_gets(void)
{
    enum { GETS = 32, LENGTH = 4 << 20 };
    start_for_both();
    struct window window = open_window(LENGTH, false, ANY_ACCESS);
    swap_patterns(ep_to(1 - rank), 8, 2);
    if (rank == 0) {
        while (board->word[0] < 2)
            progress();
        step("flushing");
        expect_ok(flush_ep(ep_to(1)), "flush");
        send_pattern(ep_to(1), 0, 1);
    } else {
        struct op gets[GETS], stop;
        char *copy = poisoned(LENGTH);
        post_recv(&stop, NULL, 0, 1, EXACT_TAG);
        for (int i = 0; i < GETS; i++)
            post_get(&gets[i], copy, LENGTH, window.remote, 0);
        for (int i = 0; !op_done(&stop); i = (i + 1) % GETS, board->word[0]++) {
            expect_ok(op_wait(&gets[i]), "get");
            post_get(&gets[i], copy, LENGTH, window.remote, 0);
            progress();
        }
        for (int i = 0; i < GETS; i++)
            expect_ok(op_wait(&gets[i]), "get");
        expect_ok(op_wait(&stop), "receive");
    }
    close_window(window);
    finish();
}

CASES({"rma_absent_target", rma_absent_target, 2, "puts, gets and atomics need no call by the target"},
      {"rma_behind_full_ring", rma_behind_full_ring, 2, "unreceived tags do not hold up an absent target's service"},
      {"rma_past_unexpected_budget", rma_past_unexpected_budget, 2, "a spent budget does not stop that service"},
      {"rma_behind_generic_send", rma_behind_generic_send, 2, "a stalled generic send stops neither gets nor unmap"},
      {"flush_amid_gets", flush_amid_gets, 2, "a flush ends although the peer keeps getting"})
