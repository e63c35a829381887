/* The three thread modes. */
#include "harness.h"

enum { THREADS = 8, THREAD_ROUNDS = 200 };

static void start_in_mode(ucs_thread_mode_t mode)
{
    open_worker(UCP_FEATURE_TAG, mode);
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE};
    expect_ok(ucp_worker_query(worker, &attr), "ucp_worker_query");
    CHECK(attr.thread_mode == mode, "the worker has thread mode %d, not %d", attr.thread_mode, mode);
    exchange_addresses();
    ep_to(1 - rank);
}

static void threads_single(void)
{
    start_in_mode(UCS_THREAD_MODE_SINGLE);
    swap_all_sizes(ep_to(1 - rank));
    finish();
}

static struct {
    struct op send, receive;
    void *source, *target;
    size_t length;
} handed_over;

static void post_both(int thread)
{
    (void)thread;
    post_recv(&handed_over.receive, handed_over.target, handed_over.length, 1, EXACT_TAG);
    post_send(&handed_over.send, ep_to(1 - rank), handed_over.source, handed_over.length, 1);
}

static void await_both(int thread)
{
    (void)thread;
    expect_ok(op_wait(&handed_over.send), "send");
    expect_ok(op_wait(&handed_over.receive), "receive");
}

/* One thread posts and exits, and another completes, so the library can keep no state in either. */
static void threads_serialized(void)
{
    start_in_mode(UCS_THREAD_MODE_SERIALIZED);
    handed_over.source = patterned(MAX_SIZE, 1);
    for (int i = 0; i < 4 * SIZE_COUNT; i++) {
        handed_over.length = sizes[i % SIZE_COUNT];
        handed_over.target = poisoned(handed_over.length);
        step("handing over %zu bytes", handed_over.length);
        run_threads(1, post_both);
        if (i / SIZE_COUNT % 2)
            run_threads(1, await_both);
        else
            await_both(0);
        expect_pattern(handed_over.target, &handed_over.receive.info, handed_over.length, 1);
        free(handed_over.target);
    }
    finish();
}

static void thread_traffic(int thread)
{
    for (int i = 0; i < THREAD_ROUNDS; i++)
        swap_patterns(ep_to(1 - rank), sizes[(thread + i) % (SIZE_COUNT - 1)], (ucp_tag_t)thread << 32 | i);
}

static void threads_one_worker(void)
{
    start_in_mode(UCS_THREAD_MODE_MULTI);
    step("%d threads exchanging messages", THREADS);
    run_threads(THREADS, thread_traffic);
    finish();
}

CASES({"threads_single", threads_single, 2, "a single-threaded worker says so, and works"},
      {"threads_serialized", threads_serialized, 2, "threads take turns on a worker and its requests"},
      {"threads_one_worker", threads_one_worker, 2, "eight threads share a worker and an endpoint"})
