/* Cancelling tagged sends. Rank 1 sends. */
#include "harness.h"

static void start_connected(void)
{
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), 8, 1);
    barrier();
}

static void expect_cancelled(struct op *op)
{
    op_cancel(op);
    CHECK(op_done_by(op, now() + 2), "the send is still pending 2 s after the cancel");
    expect(op_wait(op), UCS_ERR_CANCELED, "send");
}

static void finish_with_no_message(void)
{
    barrier();
    progress_for(0.05);
    CHECK(!ucp_tag_probe_nb(worker, 0, 0, 0, &(ucp_tag_recv_info_t){0}), "a cancelled message matches");
    barrier();
    swap_patterns(ep_to(1 - rank), MIB, 3);
    finish();
}

static void tag_cancel_send(void)
{
    start_connected();
    if (rank == 1) {
        struct op op;
        post_send(&op, ep_to(0), patterned(8 * MIB, 2), 8 * MIB, 2);
        progress_for(0.1);
        expect_cancelled(&op);
    }
    finish_with_no_message();
}

static void cancel_send_before_connecting(void)
{
    start(UCP_FEATURE_TAG);
    if (rank == 1) {
        struct op op;
        stop_rank(0);
        long before = memory_figure("VmRSS:");
        for (int i = 0; i < 200000; i++) {
            post_send(&op, ep_to(0), "x", 1, 2);
            expect_cancelled(&op);
        }
        CHECK(memory_figure("VmRSS:") - before < (long)(4 * MIB), "cancelled sends stay queued");
        continue_rank(0);
    }
    finish_with_no_message();
}

static void cancel_send_to_absent_receiver(void)
{
    start_connected();
    for (int i = 0; rank == 1 && i < SIZE_COUNT; i++) {
        struct op op;
        step("cancelling %zu bytes", sizes[i]);
        post_sync_send(&op, ep_to(0), patterned(sizes[i], 2), sizes[i], 2);
        expect_cancelled(&op);
    }
    barrier_without_progress();
    finish_with_no_message();
}

/* As mpi4py's tests do: a send that one progress call has not shown to be cancelled is taken to be deliverable. */
static void cancel_send_decided_at_once(void)
{
    struct op op;
    start_connected();
    for (int i = 0; rank == 1 && i < 2 * SIZE_COUNT; i++) {
        step("cancelling %zu bytes to rank %d", sizes[i / 2], i % 2);
        post_sync_send(&op, ep_to(i % 2), patterned(sizes[i / 2], 2), sizes[i / 2], 2);
        double began = now();
        op_cancel(&op);
        ucp_worker_progress(worker);
        CHECK(op_done(&op) || now() - began > 0.1, "the cancel has returned early, undecided");
        expect(op_wait(&op), UCS_ERR_CANCELED, "send");
    }
    finish_with_no_message();
}

/* All have one tag, so each receive shows which message it has got by its contents. */
static void cancel_send_in_order(void)
{
    start_connected();
    for (int i = 0; i < SIZE_COUNT; i++) {
        struct op ops[5];
        step("messages of %zu bytes", sizes[i]);
        for (int k = 0; rank == 1 && k < 5; k++)
            post_sync_send(&ops[k], ep_to(0), patterned(sizes[i], k), sizes[i], 2);
        if (rank == 1) {
            expect_cancelled(&ops[2]);
            expect_cancelled(&ops[0]);
        }
        barrier();
        for (int k = 1; k < 5; k += k == 1 ? 2 : 1) {
            void *buffer = poisoned(sizes[i]);
            if (rank == 0)
                post_recv(&ops[k], buffer, sizes[i], 2, EXACT_TAG);
            expect_ok(op_wait(&ops[k]), "a message that was not cancelled");
            if (rank == 0)
                verify(buffer, sizes[i], k);
            free(buffer);
        }
        barrier();
    }
    finish_with_no_message();
}

static void cancel_send_after_probe(void)
{
    start_connected();
    for (int i = 0; i < 2 * SIZE_COUNT; i++) {
        size_t length = sizes[i / 2];
        struct op op;
        ucp_tag_message_h message = NULL;
        step("%zu bytes, %s", length, i % 2 ? "removed" : "peeked at");
        if (rank == 1)
            post_sync_send(&op, ep_to(0), patterned(length, 2), length, 2);
        else
            message = await_probe(2, i % 2, &(ucp_tag_recv_info_t){0});
        barrier();
        if (rank == 1) {
            op_cancel(&op);
            CHECK(!op_done_by(&op, now() + 0.01), "a send that was probed for has ended");
        }
        barrier();
        if (rank == 1) {
            expect_ok(op_wait(&op), "send");
        } else if (i % 2) {
            void *buffer = poisoned(length);
            ucp_request_param_t param = tag_recv_param(&op);
            expect_ok(op_finish(&op, ucp_tag_msg_recv_nbx(worker, buffer, length, message, &param)), "receive");
            verify(buffer, length, 2);
        } else {
            recv_pattern(length, 2);
        }
    }
    finish_with_no_message();
}

/* Newest first, and behind a message that stays: neither time nor memory may grow with their number. */
static void cancel_many_sends(void)
{
    enum { BATCH = 20000, BATCHES = 12 };
    static struct op stays, ops[BATCH];
    start_connected();
    if (rank == 1)
        post_sync_send(&stays, ep_to(0), patterned(8, 2), 8, 2);
    long before = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; rank == 1 && i < BATCH; i++)
            post_sync_send(&ops[i], ep_to(0), "x", 1, 100 + batch * BATCH + i);
        if (rank == 1)
            expect_ok(flush_ep(ep_to(0)), "flush");
        for (int i = BATCH - 1; rank == 1 && i >= 0; i--)
            op_cancel(&ops[i]);
        for (int i = 0; rank == 1 && i < BATCH; i++)
            expect(op_wait(&ops[i]), UCS_ERR_CANCELED, "send");
        barrier();
        before = batch == 2 ? memory_figure("VmRSS:") : before;
    }
    CHECK(memory_figure("VmRSS:") - before < (long)(6 * MIB), "cancelled messages are kept");
    if (rank == 1)
        expect_ok(op_wait(&stays), "send");
    else
        recv_pattern(8, 2);
    finish_with_no_message();
}

CASES({"tag_cancel_send", tag_cancel_send, 2, "an unmatched large send ends when cancelled"},
      {"cancel_send_before_connecting", cancel_send_before_connecting, 2, "so does one that has not left"},
      {"cancel_send_to_absent_receiver", cancel_send_to_absent_receiver, 2, "the receiver need not make progress"},
      {"cancel_send_decided_at_once", cancel_send_decided_at_once, 2, "one progress call shows the result"},
      {"cancel_send_in_order", cancel_send_in_order, 2, "the other messages keep their order"},
      {"cancel_send_after_probe", cancel_send_after_probe, 2, "a message that a probe has reported is delivered"},
      {"cancel_many_sends", cancel_many_sends, 2, "cancelled sends leave nothing at the receiver"})
