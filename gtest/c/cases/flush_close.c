/* Getting data out: by itself, by a flush and by a close. Rank 0 receives. */
#include "harness.h"

enum { MAX_BURST = 2000 };

static struct {
    int count;
    struct op ops[MAX_BURST];
    void *buffers[MAX_BURST];
} burst;

static ucp_tag_t burst_tag(int sender, int index)
{
    return (ucp_tag_t)sender << 32 | index;
}

static void post_burst(ucp_ep_h ep, int count, size_t length)
{
    burst.count = count;
    for (int i = 0; i < count; i++) {
        burst.buffers[i] = patterned(length, burst_tag(rank, i));
        post_send(&burst.ops[i], ep, burst.buffers[i], length, burst_tag(rank, i));
    }
}

static void await_burst(void)
{
    for (int i = 0; i < burst.count; i++) {
        expect_ok(op_wait(&burst.ops[i]), "send");
        free(burst.buffers[i]);
    }
}

static void recv_burst(int sender, int count, size_t length)
{
    for (int i = 0; i < count; i++)
        recv_pattern(length, burst_tag(sender, i));
}

/* Programs post sends and then block elsewhere. */
static void burst_from_sleeping_sender(void)
{
    start(UCP_FEATURE_TAG);
    swap_all_sizes(ep_to(1 - rank));
    for (int round = 0; round < 5; round++) {
        barrier();
        step("round %d", round);
        if (rank == 0)
            recv_burst(1, 32, 8);
        else
            post_burst(ep_to(0), 32, 8);
        barrier_without_progress();
        await_burst();
    }
    finish();
}

/* ---- Flush ---- */

static void ignore_completion(void *request, ucs_status_t status)
{
    (void)request, (void)status;
}

static ucs_status_t flush_ep_nb(ucp_ep_h ep)
{
    return request_wait(ucp_ep_flush_nb(ep, 0, ignore_completion));
}

static ucs_status_t flush_worker_nbx(ucp_ep_h ep)
{
    (void)ep;
    struct op op;
    ucp_request_param_t param = send_param(&op);
    return op_finish(&op, ucp_worker_flush_nbx(worker, &param));
}

static ucs_status_t flush_worker_nb(ucp_ep_h ep)
{
    (void)ep;
    return request_wait(ucp_worker_flush_nb(worker, 0, ignore_completion));
}

static ucs_status_t flush_worker_blocking(ucp_ep_h ep)
{
    (void)ep;
    return ucp_worker_flush(worker);
}

/* The receiver starts late, so that the burst backs up. After the flush, the sender makes no call. */
static void flush_each_way(ucs_status_t (*const flushes[3])(ucp_ep_h))
{
    start(UCP_FEATURE_TAG);
    for (int way = 0; way < 3; way++) {
        step("flush call %d", way);
        if (rank == 0) {
            barrier_without_progress();
            usleep(20000);
            recv_burst(1, MAX_BURST, 100);
        } else {
            post_burst(ep_to(0), MAX_BURST, 100);
            barrier_without_progress();
            expect_ok(flushes[way](ep_to(0)), "flush");
            for (int i = 0; i < MAX_BURST; i++)
                if (burst.ops[i].request)
                    expect_ok(ucp_request_check_status(burst.ops[i].request), "a send, after the flush,");
        }
        barrier_without_progress();
        await_burst();
        if (rank == 1)
            expect_ok(flushes[way](ep_to(0)), "a flush with nothing to do");
        barrier();
    }
    finish();
}

static void flush_endpoint(void)
{
    flush_each_way((ucs_status_t(*const[])(ucp_ep_h)){flush_ep, flush_ep_nb, ucp_ep_flush});
}

static void flush_worker(void)
{
    flush_each_way((ucs_status_t(*const[])(ucp_ep_h)){flush_worker_nbx, flush_worker_nb, flush_worker_blocking});
}

/* ---- Close ---- */

enum close_call { CLOSE_NBX, CLOSE_NB, DISCONNECT_NB, DESTROY, CLOSE_CALLS };

static ucs_status_ptr_t start_close(ucp_ep_h ep, enum close_call call)
{
    switch (call) {
    case CLOSE_NBX: return ucp_ep_close_nbx(ep, &(ucp_request_param_t){0});
    case CLOSE_NB: return ucp_ep_close_nb(ep, UCP_EP_CLOSE_MODE_FLUSH);
    case DISCONNECT_NB: return ucp_disconnect_nb(ep);
    default: ucp_ep_destroy(ep); return NULL;
    }
}

static void close_flushes_and_is_local(void)
{
    start(UCP_FEATURE_TAG);
    for (enum close_call call = 0; call < CLOSE_CALLS; call++) {
        step("close call %d", call);
        if (rank == 0) {
            send_pattern(ep_to(1), 8, 1);
            recv_burst(1, MAX_BURST, 100);
            barrier();
            send_pattern(ep_to(1), MIB, 2);
        } else {
            recv_pattern(8, 1);
            ucp_ep_h ep = open_ep(0, UCP_ERR_HANDLING_MODE_NONE);
            post_burst(ep, MAX_BURST, 100);
            expect_ok(request_wait(start_close(ep, call)), "close");
            await_burst();
            barrier();
            recv_pattern(MIB, 2);
        }
    }
    finish();
}

static void close_force_needs_error_handling(void)
{
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), 8, 1);
    expect(close_ep(ep_to(1 - rank), UCP_EP_CLOSE_FLAG_FORCE), UCS_ERR_INVALID_PARAM, "a forced close");
    swap_all_sizes(ep_to(1 - rank));
    finish();
}

/* Rank 1 is connected and leaves a message from rank 0 unread, which turns a careless TCP close into a reset.
 * Rank 2 connects with its first send. */
static void close_then_exit(void)
{
    const size_t length = 200;
    start(UCP_FEATURE_TAG);
    ucp_ep_h ep = rank == 0 ? ep_to(1) : open_ep(0, UCP_ERR_HANDLING_MODE_NONE);
    if (rank < 2)
        swap_all_sizes(ep);
    barrier();
    if (rank != 0) {
        post_burst(ep, MAX_BURST, length);
        barrier_without_progress();
        expect_ok(close_ep(ep, 0), "close");
        await_burst();
        close_worker();
        return;
    }

    send_pattern(ep, 8, 1);
    barrier_without_progress();
    step("receiving slowly");
    usleep(300000);
    for (int i = 0; i < MAX_BURST; i++) {
        recv_pattern(length, burst_tag(1, i));
        recv_pattern(length, burst_tag(2, i));
        if (i % 100 == 0)
            usleep(10000);
    }
    finish();
}

/* As in MPICH's MPI_Finalize, which fails on an error pointer. Rank 1 destroys its worker, and rank 2 also exits. */
static void close_after_peer_left(void)
{
    enum { PER_PEER = 2 * CLOSE_CALLS };
    ucp_ep_h eps[MAX_RANKS][PER_PEER];
    start(UCP_FEATURE_TAG);
    for (int i = 0; i < PER_PEER; i++) {
        for (int peer = 1; rank == 0 && peer < ranks; peer++) {
            eps[peer][i] = open_ep(peer, UCP_ERR_HANDLING_MODE_NONE);
            send_pattern(eps[peer][i], 8, i);
        }
        if (rank != 0)
            recv_pattern(8, i);
    }
    barrier();
    if (rank != 0)
        close_worker();
    if (rank == 2)
        return;
    barrier_without_progress(); /* also waits for rank 2's exit */

    for (int i = 0; rank == 0 && i < PER_PEER; i++) {
        if (i == CLOSE_CALLS)
            progress_for(0.1); /* the second half is closed with the departures known */
        for (int peer = 1; peer < ranks; peer++) {
            step("close %d towards rank %d", i, peer);
            ucs_status_ptr_t result = start_close(eps[peer][i], i % CLOSE_CALLS);
            CHECK(!UCS_PTR_IS_ERR(result), "the close returned '%s'", ucs_status_string(UCS_PTR_STATUS(result)));
            request_wait(result);
        }
    }
    if (rank == 0)
        close_worker();
    barrier();
}

static void destroy_with_work_left_over(void)
{
    struct op op;
    for (int round = 0; round < 2; round++) { /* the second shows that the process can go on */
        start(UCP_FEATURE_TAG);
        swap_all_sizes(ep_to(1 - rank));
        step("leaving an endpoint, messages, a send and a receive behind");
        post_burst(ep_to(1 - rank), 1, MAX_SIZE);
        send_pattern(ep_to(1 - rank), 8, 2);
        await_probe(2, 0, &op.info);
        post_recv(&op, poisoned(8), 8, 3, EXACT_TAG);
        barrier();
        barrier_without_progress();
        close_worker();
        CHECK(op.status != UCS_OK && burst.ops[0].status != UCS_OK, "an unmatched operation reported success");
    }
}

/* Rank 0's acknowledgement of a synchronous send has to queue, since it has filled the way there. */
static void close_with_acknowledgement_queued(void)
{
    struct op op;
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), 8, 3);
    if (rank == 1) {
        post_sync_send(&op, ep_to(0), patterned(8, 1), 8, 1);
        barrier();
        barrier_without_progress();
        usleep(200000); /* time for a close that does not wait to end, and for its worker to go */
        expect_ok(op_wait(&op), "the synchronous send");
    } else {
        static char filler[KIB];
        ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
        await_probe(1, 0, &op.info);
        barrier();
        for (size_t length = sizeof filler; length > 0; length /= 2)
            while (ucp_tag_send_nbx(ep_to(1), filler, length, 2, &param) == NULL)
                ;
        recv_pattern(8, 1);
        barrier_without_progress();
        expect_ok(close_ep(ep_to(1), 0), "close");
    }
    close_worker();
}

CASES({"close_with_acknowledgement_queued", close_with_acknowledgement_queued, 2,
       "a close delivers what the peer's send waits for"},
      {"burst_from_sleeping_sender", burst_from_sleeping_sender, 2,
       "a burst arrives though its sender makes no further call"},
      {"flush_endpoint", flush_endpoint, 2, "each endpoint flush completes the sends before it"},
      {"flush_worker", flush_worker, 2, "each worker flush does too"},
      {"close_flushes_and_is_local", close_flushes_and_is_local, 2,
       "each close call flushes, and spares the peer's endpoint"},
      {"close_force_needs_error_handling", close_force_needs_error_handling, 2, "otherwise a forced close is refused"},
      {"close_then_exit", close_then_exit, 3, "data sent just before an exit reaches a slow receiver"},
      {"close_after_peer_left", close_after_peer_left, 3, "each close call ends though the peer is gone"},
      {"destroy_with_work_left_over", destroy_with_work_left_over, 2, "a worker is destroyed with work pending"})
