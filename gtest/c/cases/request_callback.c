/* When callbacks run, and what they may do. The harness checks in every case that each runs at most once, on a
 * thread of the case's, with its request already complete. */
#include "harness.h"

/* ---- When ---- */

/* A NULL result has completed the operation by now, so a callback on top of it counts as a second completion. */
static void expect_no_early_callback(struct op *op)
{
    CHECK(!op->request || !op_done(op), "the callback ran before its request was returned");
}

static void request_callback_after_return(void)
{
    enum { BURST = 8 * SIZE_COUNT };
    struct op ops[BURST + 1];
    start(UCP_FEATURE_TAG);
    void *buffer = patterned(MAX_SIZE, 1);
    for (int round = 0; round < 2; round++) { /* while connecting, then connected */
        for (int i = 0; i < BURST; i++) {
            if (rank == 0) {
                recv_pattern(sizes[i / 8], 1);
                continue;
            }
            step("sending %zu bytes", sizes[i / 8]);
            (i % 8 < 6 ? post_send : post_sync_send)(&ops[i], ep_to(0), buffer, sizes[i / 8], 1);
            expect_no_early_callback(&ops[i]);
        }
        if (rank == 1) {
            step("flushing");
            ucp_request_param_t param = send_param(&ops[BURST]);
            op_started(&ops[BURST], ucp_ep_flush_nbx(ep_to(0), &param));
            expect_no_early_callback(&ops[BURST]);
            for (int i = 0; i <= BURST; i++)
                expect_ok(op_wait(&ops[i]), "operation");
        }
        barrier();
    }
    finish();
}

static void *started_as_request(ucs_status_ptr_t result)
{
    CHECK(UCS_PTR_IS_PTR(result), "no request was returned, but '%s'", ucs_status_string(UCS_PTR_STATUS(result)));
    return result;
}

static void transfer_without_immediate_completion(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    struct op op;
    void *buffer = rank == 1 ? patterned(length, tag) : poisoned(length);
    ucp_request_param_t param = rank == 1 ? send_param(&op) : tag_recv_param(&op);
    param.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    if (rank == 1) {
        barrier();
        expect_ok(op_finish(&op, started_as_request(ucp_tag_send_nbx(ep_to(0), buffer, length, tag, &param))), "send");
    } else {
        before_recv(arrival, tag);
        op.request = started_as_request(ucp_tag_recv_nbx(worker, buffer, length, tag, EXACT_TAG, &param));
        if (arrival == UNEXPECTED && length <= 8) {
            /* Stock UCX calls back before it returns, and rucx at the next progress. */
            ucp_worker_progress(worker);
            CHECK(op_done(&op), "a message that was already here took more than one progress call");
        }
        after_recv(arrival);
        expect_ok(op_wait(&op), "receive");
        expect_pattern(buffer, &op.info, length, tag);
    }
    free(buffer);
}

static void request_no_immediate_completion(void)
{
    start(UCP_FEATURE_TAG);
    for_each_size_and_arrival(transfer_without_immediate_completion);

    step("a receive with no callback");
    if (rank == 1) {
        send_pattern(ep_to(0), 8, 1);
    } else {
        char buffer[8];
        await_probe(1, 0, &(ucp_tag_recv_info_t){0});
        ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL};
        void *request = started_as_request(ucp_tag_recv_nbx(worker, buffer, 8, 1, EXACT_TAG, &param));
        ucp_tag_recv_info_t info;
        expect_ok(ucp_tag_recv_request_test(request, &info), "the request, before any progress,");
        expect_pattern(buffer, &info, 8, 1);
        ucp_request_free(request);
    }
    finish();
}

/* Rank 0 sleeps while rank 1 does all that it can to complete rank 0's operations. */
static void request_callback_needs_progress(void)
{
    struct op sends[SIZE_COUNT], receives[SIZE_COUNT];
    start(UCP_FEATURE_TAG);
    swap_all_sizes(ep_to(1 - rank));
    void *source = patterned(MAX_SIZE, 1);
    if (rank == 1)
        barrier_without_progress();
    for (int i = 0; i < SIZE_COUNT; i++) {
        post_recv(&receives[i], poisoned(sizes[i]), sizes[i], 1, EXACT_TAG);
        post_sync_send(&sends[i], ep_to(1 - rank), source, sizes[i], 1);
    }
    if (rank == 0) {
        step("sleeping");
        barrier_without_progress();
        usleep(300000);
        for (int i = 0; i < SIZE_COUNT; i++)
            CHECK(!op_done(&sends[i]) && !op_done(&receives[i]), "a callback ran with no call to progress");
    }
    for (int i = 0; i < SIZE_COUNT; i++) {
        expect_ok(op_wait(&sends[i]), "send");
        expect_ok(op_wait(&receives[i]), "receive");
    }
    finish();
}

static void request_cancel(void)
{
    struct op op;
    char buffer[8];
    start(UCP_FEATURE_TAG);

    step("cancelling an unmatched receive");
    post_recv(&op, buffer, sizeof buffer, 1, EXACT_TAG);
    op_cancel(&op);
    CHECK(op_done(&op), "the callback did not run before ucp_request_cancel returned");
    op_cancel(&op);
    expect(op_wait(&op), UCS_ERR_CANCELED, "receive");

    step("cancelling a completed receive");
    post_recv(&op, buffer, sizeof buffer, 1, EXACT_TAG);
    barrier();
    send_pattern(ep_to(1 - rank), sizeof buffer, 1);
    while (!op_done(&op))
        progress();
    op_cancel(&op);
    expect_ok(ucp_request_check_status(op.request), "the request");
    expect_ok(op_wait(&op), "receive");
    verify(buffer, sizeof buffer, 1);
    finish();
}

/* ---- Letting go of a pending request ---- */

static void let_go_while_pending(void (*let_go)(void *), bool keeps_callback)
{
    start(UCP_FEATURE_TAG);
    for (int i = 0; i < SIZE_COUNT; i++) {
        step("%zu bytes", sizes[i]);
        struct op send, receive;
        void *source = patterned(sizes[i], 1), *target = poisoned(sizes[i]);
        if (rank == 0) {
            post_recv(&receive, target, sizes[i], 1, EXACT_TAG);
            let_go(started_as_request(receive.request));
            barrier();
            post_sync_send(&send, ep_to(1), source, sizes[i], 2);
            let_go(started_as_request(send.request));
            barrier();
            /* With no callback, only the peer can tell that both are over. */
            recv_pattern(8, 3);
            progress_for(0.01);
            while (keeps_callback && !(op_done(&send) && op_done(&receive)))
                progress();
            CHECK(keeps_callback || !(op_done(&send) || op_done(&receive)), "a freed request called back");
        } else {
            barrier();
            barrier();
            post_sync_send(&send, ep_to(0), source, sizes[i], 1);
            post_recv(&receive, target, sizes[i], 2, EXACT_TAG);
            expect_ok(op_wait(&send), "send");
            expect_ok(op_wait(&receive), "receive");
            send_pattern(ep_to(0), 8, 3);
        }
        verify(target, sizes[i], 1);
        free(source);
        free(target);
    }
    finish();
}

static void request_free_pending(void)
{
    let_go_while_pending(ucp_request_free, false);
}

static void request_release_pending(void)
{
    let_go_while_pending(ucp_request_release, true);
}

/* ---- Callbacks that call the library ---- */

enum { LINKS = 10 * SIZE_COUNT, DECOY_TAG = 1 << 20, REPLY_TAG = 1 << 21 };

static struct {
    int received;
    char *buffer, *reply;
    struct op replies[LINKS];
} chain;

static void post_link(void);

static void on_link(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
    (void)arg;
    int link = chain.received++;
    expect_ok(status, "receive");
    expect_pattern(chain.buffer, info, sizes[link % SIZE_COUNT], link);
    (link % 2 ? ucp_request_free : ucp_request_release)(request);

    struct op decoy;
    post_recv(&decoy, chain.buffer, 1, DECOY_TAG, EXACT_TAG);
    op_cancel(&decoy);
    CHECK(decoy.status == UCS_ERR_CANCELED, "a cancel inside a callback did not call back at once");
    ucp_request_free(decoy.request);

    post_send(&chain.replies[link], ep_to(1), chain.reply, sizes[link % SIZE_COUNT], REPLY_TAG);
    if (chain.received < LINKS)
        post_link();
}

/* The callback owns the request, even if it runs before the call returns. */
static void post_link(void)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FLAG_NO_IMM_CMPL,
                                 .cb.recv = on_link};
    started_as_request(ucp_tag_recv_nbx(worker, chain.buffer, MAX_SIZE, chain.received, EXACT_TAG, &param));
}

static void run_chain(void)
{
    ucp_ep_h ep = ep_to(1 - rank);
    step("a chain of receives, each posted by the callback before it");
    if (rank == 0) {
        chain.received = 0;
        post_link();
        while (chain.received < LINKS)
            progress();
        for (int link = 0; link < LINKS; link++)
            expect_ok(op_wait(&chain.replies[link]), "reply");
    } else {
        for (int link = 0; link < LINKS; link++)
            send_pattern(ep, sizes[link % SIZE_COUNT], link);
        for (int link = 0; link < LINKS; link++)
            recv_pattern(sizes[link % SIZE_COUNT], REPLY_TAG);
    }
}

static void request_callback_reenters(void)
{
    chain.buffer = poisoned(MAX_SIZE);
    chain.reply = patterned(MAX_SIZE, REPLY_TAG);
    for (int locked = 0; locked < 2; locked++) {
        open_worker(UCP_FEATURE_TAG, locked ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE);
        exchange_addresses();
        run_chain();
        finish();
    }
}

enum { BATCH = 16 };
static void *batch[BATCH];
static int batch_callbacks;

/* The other requests' messages have arrived too, and their completions may be queued behind this one. */
static void free_whole_batch(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
    (void)request, (void)info, (void)arg;
    expect_ok(status, "receive");
    CHECK(batch_callbacks++ == 0, "a request called back after an earlier callback had freed it");
    for (int i = 0; i < BATCH; i++)
        ucp_request_free(batch[i]);
}

static void request_callback_frees_others(void)
{
    char buffers[BATCH][8];
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), 8, BATCH);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK, .cb.recv = free_whole_batch};
    for (int i = 0; rank == 0 && i < BATCH; i++)
        batch[i] = started_as_request(ucp_tag_recv_nbx(worker, buffers[i], 8, i, EXACT_TAG, &param));
    barrier_without_progress();
    for (int i = 0; rank == 1 && i < BATCH; i++)
        send_pattern(ep_to(0), 8, i);
    barrier_without_progress();
    swap_all_sizes(ep_to(1 - rank)); /* reuses the freed requests */
    for (int i = 0; rank == 0 && i < BATCH; i++)
        verify(buffers[i], 8, i);
    CHECK(rank == 1 || batch_callbacks == 1, "no callback ran");
    finish();
}

CASES({"request_callback_after_return", request_callback_after_return, 2,
       "a send or flush never calls back before it returns"},
      {"request_no_immediate_completion", request_no_immediate_completion, 2, "NO_IMM_CMPL always gives a request"},
      {"request_callback_needs_progress", request_callback_needs_progress, 2,
       "no callback runs while the process sleeps"},
      {"request_cancel", request_cancel, 2, "cancel calls back before it returns, and spares completed requests"},
      {"request_free_pending", request_free_pending, 2, "free suppresses the callback, and the operation goes on"},
      {"request_release_pending", request_release_pending, 2, "release keeps the callback, and the operation goes on"},
      {"request_callback_reenters", request_callback_reenters, 2, "callbacks free, send, receive and cancel"},
      {"request_callback_frees_others", request_callback_frees_others, 2,
       "a callback frees requests about to complete"})
