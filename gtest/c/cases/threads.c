/* The three thread modes. */
#include "harness.h"

enum { THREADS = 8, THREAD_ROUNDS = 200 };

static void start_in_mode(ucs_thread_mode_t mode)
{
    open_worker(UCP_FEATURE_TAG | UCP_FEATURE_STREAM | UCP_FEATURE_AM | RMA_FEATURES, mode);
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

/* Each thread has a slice of the window. A shared counter follows them. */
enum { SLICE = 128 << 10, COUNTER_AT = THREADS * SLICE };
static struct remote shared_window;
static atomic_ulong ticket_sum;

static void one_sided_traffic(int thread)
{
    char *buffer = poisoned(SLICE);
    for (int i = 0; i < THREAD_ROUNDS / 4; i++) {
        uint64_t seed = (uint64_t)thread << 32 | i, ticket;
        size_t length = sizes[(thread + i) % (SIZE_COUNT - 3)];
        fill(buffer, length, seed);
        expect_ok(put(ep_to(0), buffer, length, shared_window, thread * SLICE), "put");
        memset(buffer, POISON, length);
        expect_ok(get(ep_to(0), buffer, length, shared_window, thread * SLICE), "get");
        verify(buffer, length, seed);
        expect_ok(fetch_add(shared_window, COUNTER_AT, 1, &ticket), "fetch-add");
        ticket_sum += ticket;
    }
    free(buffer);
}

static void share_among_threads(struct window window)
{
    const uint64_t tickets = THREADS * (THREAD_ROUNDS / 4), zero = 0;
    if (rank == 0)
        return;
    shared_window = window.remote;
    ticket_sum = 0;
    expect_ok(put(ep_to(0), &zero, sizeof zero, shared_window, COUNTER_AT), "put");
    run_threads(THREADS, one_sided_traffic);
    CHECK(ticket_sum == tickets * (tickets - 1) / 2, "tickets repeat");
}

static void threads_one_sided(void)
{
    start_in_mode(UCS_THREAD_MODE_MULTI);
    for_each_kind_of_memory(COUNTER_AT + 8, share_among_threads);
    finish();
}

static ucp_ep_h stream_of[THREADS];

static void stream_traffic(int thread)
{
    for (int i = 0; i < THREAD_ROUNDS / 4; i++)
        (i % 2 == rank ? stream_send_pattern : stream_recv_pattern)(
            stream_of[thread], sizes[1 + (thread + i) % (SIZE_COUNT - 2)], (uint64_t)thread << 32 | i);
}

static void threads_streams(void)
{
    start_in_mode(UCS_THREAD_MODE_MULTI);
    for (int thread = 0; thread < THREADS; thread++)
        stream_of[thread] = open_ep(1 - rank, UCP_ERR_HANDLING_MODE_NONE);
    run_threads(THREADS, stream_traffic);
    finish();
}

static atomic_int handled[THREADS];

static ucs_status_t on_message(void *arg, const void *header, size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    (void)arg, (void)param;
    int thread;
    CHECK(header_length == sizeof thread, "header of %zu bytes", header_length);
    memcpy(&thread, header, sizeof thread);
    verify(data, length, (uint64_t)thread << 32 | handled[thread]++);
    return UCS_OK;
}

static void active_traffic(int thread)
{
    for (int i = 0; i < THREAD_ROUNDS; i++) {
        struct op op;
        size_t length = sizes[(thread + i) % (SIZE_COUNT - 2)];
        void *data = patterned(length, (uint64_t)thread << 32 | i);
        ucp_request_param_t param = send_param(&op);
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        param.flags = UCP_AM_SEND_FLAG_EAGER;
        expect_ok(op_finish(&op, ucp_am_send_nbx(ep_to(1 - rank), 0, &thread, sizeof thread, data, length, &param)),
                  "send");
        free(data);
    }
    while (handled[thread] < THREAD_ROUNDS)
        progress();
}

static void threads_active_messages(void)
{
    start_in_mode(UCS_THREAD_MODE_MULTI);
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
                                      .cb = on_message};
    expect_ok(ucp_worker_set_am_recv_handler(worker, &handler), "setting the handler");
    barrier();
    run_threads(THREADS, active_traffic);
    finish();
}

CASES({"threads_one_sided", threads_one_sided, 2, "eight threads put, get and count through one key"},
      {"threads_streams", threads_streams, 2, "eight threads have a stream each on one worker"},
      {"threads_active_messages", threads_active_messages, 2, "each thread's active messages keep their order"},
      {"threads_single", threads_single, 2, "a single-threaded worker says so, and works"},
      {"threads_serialized", threads_serialized, 2, "threads take turns on a worker and its requests"},
      {"threads_one_worker", threads_one_worker, 2, "eight threads share a worker and an endpoint"})
