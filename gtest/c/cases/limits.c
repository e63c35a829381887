/* A process at the limits of its memory, descriptors, mappings and peers. Rank 0 is that process. */
#include "harness.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* Returns the old limit. */
static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    CHECK_SYS(getrlimit(resource, &limit) == 0);
    CHECK_SYS(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}) == 0);
    return limit.rlim_cur;
}

/* ---- Memory ---- */

enum { MAX_REQUESTS = 4000000 };
static void *requests[MAX_REQUESTS];
static const ucp_request_param_t plain;

static void start_short_of_memory(void)
{
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), MIB, 1);
    capture_output();
    if (rank == 0)
        set_limit(RLIMIT_AS, memory_figure("VmSize:") + 48 * MIB);
    barrier();
}

/* The limit still holds. */
static void finish_after_shortage(void)
{
    if (rank == 0)
        expect_output("ulimit -v");
    barrier();
    step("going on after the shortage");
    swap_patterns(ep_to(1 - rank), 8, 3);
    swap_patterns(ep_to(1 - rank), 300 * KIB, 4);
    finish();
}

static int post_until_refused(void *(*post)(int))
{
    for (int count = 0; count < MAX_REQUESTS; count++) {
        requests[count] = post(count);
        if (UCS_PTR_IS_ERR(requests[count])) {
            expect(UCS_PTR_STATUS(requests[count]), UCS_ERR_NO_MEMORY, "the last operation");
            CHECK(count > 1000, "only %d operations fitted", count);
            return count;
        }
    }
    fail("memory never ran out");
}

static void *send_one(int i)
{
    (void)i;
    return ucp_tag_send_sync_nbx(ep_to(1 - rank), "x", 1, 2, &plain);
}

static void *receive_one(int i)
{
    static char byte;
    return ucp_tag_recv_nbx(worker, &byte, 1, 100 + i, EXACT_TAG, &plain);
}

static void receive_bytes(int count)
{
    char byte;
    for (int i = 0; i < count; i++)
        expect_ok(request_wait(ucp_tag_recv_nbx(worker, &byte, 1, 2, EXACT_TAG, &plain)), "receive");
}

static void out_of_memory_sending(void)
{
    start_short_of_memory();
    if (rank == 0)
        board->word[0] = post_until_refused(send_one);
    barrier();
    if (rank == 1)
        receive_bytes(board->word[0]);
    for (int i = 0; rank == 0 && i < board->word[0]; i++)
        expect_ok(request_wait(requests[i]), "a send that had been accepted");
    finish_after_shortage();
}

static void out_of_memory_posting(void)
{
    start_short_of_memory();
    for (int i = rank == 0 ? post_until_refused(receive_one) : 0; i--;) {
        ucp_request_cancel(worker, requests[i]);
        expect(request_wait(requests[i]), UCS_ERR_CANCELED, "receive");
    }
    finish_after_shortage();
}

/* Each send is either received or fails. */
static void out_of_memory_flooded(void)
{
    enum { SENDS = 400000 };
    start_short_of_memory();
    if (rank == 1) {
        for (int i = 0; i < SENDS; i++) {
            requests[i] = send_one(i);
            ucp_worker_progress(worker);
        }
        expect(request_wait(requests[SENDS - 1]), UCS_ERR_NO_MEMORY, "the last send");
        for (int i = 0; i < SENDS - 1; i++)
            board->word[0] += ucp_request_check_status(requests[i]) == UCS_INPROGRESS;
        CHECK(board->word[0] > 1000, "only %d messages fitted", board->word[0]);
    }
    barrier();
    if (rank == 0)
        receive_bytes(board->word[0]);
    int delivered = 0;
    for (int i = 0; rank == 1 && i < SENDS - 1; i++)
        delivered += request_wait(requests[i]) == UCS_OK;
    CHECK(rank == 0 || delivered == board->word[0], "%d sends succeeded", delivered);
    finish_after_shortage();
}

/* ---- Descriptors and mappings ---- */

static void expect_no_way_to(int peer)
{
    struct op op;
    ucp_ep_h ep = open_ep(peer, UCP_ERR_HANDLING_MODE_NONE);
    post_send(&op, ep, "x", 1, 2);
    CHECK(op_done_by(&op, now() + 10), "the send is still pending after 10 s");
    CHECK(op_wait(&op) != UCS_OK, "the send reported success");
    close_ep(ep, 0);
}

static void finish_connected(void)
{
    barrier();
    step("connecting after the shortage");
    swap_patterns(ep_to(1 - rank), MIB, 3);
    finish();
}

static void out_of_descriptors(int caller)
{
    start(UCP_FEATURE_TAG);
    capture_output();
    rlim_t before = rank == 0 ? set_limit(RLIMIT_NOFILE, 200) : 0;
    while (rank == 0 && dup(0) >= 0) {
    }
    barrier();
    if (rank == caller)
        expect_no_way_to(1 - rank);
    barrier();
    if (rank == 0) {
        CHECK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &(ucp_worker_h){0}) != UCS_OK, "a worker fitted");
        CHECK(count_output("ulimit -n") >= 2, "the limit is not named");
        set_limit(RLIMIT_NOFILE, before);
    } else if (rank == caller) {
        expect_output("run out of memory or descriptors");
    }
    finish_connected();
}

static void out_of_descriptors_dialing(void)
{
    out_of_descriptors(0);
}

static void out_of_descriptors_accepting(void)
{
    out_of_descriptors(1);
}

static void strangers_yield_descriptors(void)
{
    struct sockaddr_in address;
    start(UCP_FEATURE_TAG);
    ucp_listener_h listener = serve_rank_1(&address);
    if (rank == 0)
        set_limit(RLIMIT_NOFILE, count_entries("/proc/self/fd") + 30);
    barrier();
    for (int i = 0; rank == 1 && i < 100; i++)
        CHECK_SYS(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address) == 0);
    barrier();
    progress_for(0.1);
    ucp_ep_h ep = rank == 0 ? accept_client() : connect_to_listener(&address);
    swap_patterns(ep, MIB, 2);
    close_ep(ep, 0);
    if (listener)
        ucp_listener_destroy(listener);
    finish();
}

static ucs_status_t allocate_region(void)
{
    ucp_mem_map_params_t params = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
                                   .length = MIB,
                                   .flags = UCP_MEM_MAP_ALLOCATE};
    return ucp_mem_map(context, &params, &(ucp_mem_h){0});
}

static void out_of_mappings(void)
{
    start(UCP_FEATURE_TAG | RMA_FEATURES);
    swap_patterns(ep_to(1 - rank), 8, 1);
    capture_output();
    if (rank == 0) {
        /* Each change of protection splits one mapping in three. */
        size_t page = getpagesize(), length = page << 22, at = page;
        char *area = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        while (at < length && mprotect(area + at, page, PROT_READ) == 0)
            at += 2 * page;
        CHECK(at < length, "cannot set up: vm.max_map_count is too high");
        ucs_status_t status = UCS_OK;
        for (int i = 0; i < 8 && status == UCS_OK; i++)
            status = allocate_region();
        expect(status, UCS_ERR_NO_MEMORY, "ucp_mem_map");
        expect(ucp_worker_create(context, &(ucp_worker_params_t){0}, &(ucp_worker_h){0}), UCS_ERR_NO_MEMORY,
               "a worker");
        expect_output("vm.max_map_count");
        send_pattern(ep_to(1), 8, 2);
        munmap(area, length);
    } else {
        recv_pattern(8, 2);
    }
    finish_connected();
}

static void small_file_limit(void)
{
    set_limit(RLIMIT_FSIZE, 100 * KIB);
    start(UCP_FEATURE_TAG | RMA_FEATURES);
    capture_output();
    swap_all_sizes(ep_to(1 - rank));
    expect(allocate_region(), UCS_ERR_EXCEEDS_LIMIT, "ucp_mem_map");
    expect_output("ulimit -f");
    finish();
}

/* ---- Peers ---- */

/* All have begun to connect before rank 0 runs again. */
static void thousand_peers(void)
{
    enum { PEERS = 1000, EACH = PEERS / 2 };
    static ucp_worker_h workers[EACH];
    static struct op ops[EACH];
    set_limit(RLIMIT_NOFILE, 4096 + (rank ? 2048 : 0));
    start(UCP_FEATURE_TAG);
    ucp_worker_h first = worker;
    if (rank == 1)
        stop_rank(0);
    board->word[0] += rank == 1;
    while (rank == 2 && !board->word[0])
        usleep(1000);
    for (int i = 0; rank != 0 && i < EACH; i++) {
        expect_ok(ucp_worker_create(context, &(ucp_worker_params_t){0}, &workers[i]), "ucp_worker_create");
        worker = workers[i];
        ucp_tag_t tag = (rank - 1) * EACH + i;
        post_sync_send(&ops[i], open_ep(0, UCP_ERR_HANDLING_MODE_NONE), patterned(100, tag), 100, tag);
    }
    if (rank != 0 && ++board->word[1] == 2)
        continue_rank(0);
    for (int i = 0; rank == 0 && i < PEERS; i++)
        recv_pattern(100, i);
    for (int i = 0; rank != 0 && i < EACH; i++) {
        worker = workers[i];
        expect_ok(op_wait(&ops[i]), "send");
    }
    worker = first;
    barrier();
    for (int i = 0; rank != 0 && i < EACH; i++)
        ucp_worker_destroy(workers[i]);
    finish();
}

static void make_and_destroy_worker(void)
{
    ucp_worker_h made;
    expect_ok(ucp_worker_create(context, &(ucp_worker_params_t){0}, &made), "ucp_worker_create");
    ucp_worker_destroy(made);
}

static void fork_or_make_workers(int thread)
{
    while (thread == 1 && !board->word[0])
        make_and_destroy_worker();
    for (int i = 0, status; thread == 0 && i < 200; i++) {
        if (fork() == 0) {
            alarm(10);
            make_and_destroy_worker();
            exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0, "child %d ended with status %#x", i, status);
    }
    board->word[0] = 1;
}

static void fork_amid_new_workers(void)
{
    open_worker(UCP_FEATURE_TAG, UCS_THREAD_MODE_SINGLE);
    ucp_worker_destroy(worker);
    run_threads(2, fork_or_make_workers);
    ucp_cleanup(context);
}

static long context_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* Returns how often the worker has woken. */
static int sleep_on_worker(int fd, double seconds)
{
    int wakes = 0;
    for (double end = now() + seconds; now() < end;) {
        while (ucp_worker_progress(worker)) {
        }
        if (ucp_worker_arm(worker) == UCS_OK)
            wakes += poll(&(struct pollfd){fd, POLLIN, 0}, 1, (end - now()) * 1e3 + 1);
        else
            wakes++;
    }
    return wakes;
}

/* One client leaves in order, and the other is killed. */
static void sleeping_server_rests(void)
{
    start(UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP);
    if (rank != 0) {
        send_pattern(ep_to(0), MIB, rank);
        barrier();
        if (rank == 2)
            sleep_until_killed();
        return close_worker();
    }
    int fd;
    expect_ok(ucp_worker_get_efd(worker, &fd), "ucp_worker_get_efd");
    recv_pattern(MIB, 1);
    recv_pattern(MIB, 2);
    barrier();
    kill_rank(2);
    sleep_on_worker(fd, 2.5);
    long before = context_switches();
    int wakes = sleep_on_worker(fd, 6);
    long switches = context_switches() - before;
    /* The progress call at its start buys two more heartbeats. */
    CHECK(wakes == 0 && switches <= 5, "%d wake-ups and %ld context switches in 6 s", wakes, switches);
    finish();
}

/* ---- Closed endpoints ---- */

static void closed_endpoint_refused(void)
{
    start(UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM | RMA_FEATURES);
    struct window window = open_window(KIB, true, ANY_ACCESS);
    capture_output();
    if (rank == 1) {
        struct remote to = window.remote;
        ucp_ep_h ep = open_ep(0, UCP_ERR_HANDLING_MODE_NONE);
        expect_ok(put(ep, "x", 1, to, 0), "put");
        expect_ok(close_ep(ep, 0), "close");
        char byte;
        void *results[] = {ucp_tag_send_nbx(ep, "x", 1, 1, &plain),
                           ucp_am_send_nbx(ep, 0, NULL, 0, "x", 1, &plain),
                           ucp_stream_send_nbx(ep, "x", 1, &plain),
                           ucp_stream_recv_nbx(ep, &byte, 1, &(size_t){0}, &plain),
                           ucp_put_nbx(ep, "x", 1, to.base + 1, to.key, &plain),
                           ucp_get_nbx(ep, &byte, 1, to.base, to.key, &plain),
                           ucp_ep_flush_nbx(ep, &plain),
                           ucp_ep_close_nbx(ep, &plain)};
        for (size_t i = 0; i < COUNT(results); i++) {
            step("call %zu", i);
            expect(request_wait(results[i]), UCS_ERR_NOT_CONNECTED, "a call on a closed endpoint");
        }
        expect_output("after it was closed");
    }
    barrier();
    CHECK(rank == 1 || untouched(window.region.base + 1, KIB - 1), "a put on a closed endpoint took effect");
    close_window(window);
    finish_connected();
}

CASES({"out_of_memory_sending", out_of_memory_sending, 2, "sends past ulimit -v are refused, and the others end"},
      {"out_of_memory_posting", out_of_memory_posting, 2, "so are receives"},
      {"out_of_memory_flooded", out_of_memory_flooded, 2, "so are messages that their receiver has no memory for"},
      {"out_of_descriptors_dialing", out_of_descriptors_dialing, 2, "a caller with no descriptor names ulimit -n"},
      {"out_of_descriptors_accepting", out_of_descriptors_accepting, 2, "so does its target, and tells the caller"},
      {"strangers_yield_descriptors", strangers_yield_descriptors, 2, "idle strangers cannot use up the descriptors"},
      {"out_of_mappings", out_of_mappings, 2, "vm.max_map_count is named, and the worker lives on"},
      {"small_file_limit", small_file_limit, 2, "ulimit -f shrinks the rings, and raises no signal"},
      {"fork_amid_new_workers", fork_amid_new_workers, 1, "a child inherits no lock of another thread", NO_PEERS},
      {"thousand_peers", thousand_peers, 3, "a thousand workers connect to one at the same moment"},
      {"sleeping_server_rests", sleeping_server_rests, 3, "a sleeper whose clients have gone is never scheduled"},
      {"closed_endpoint_refused", closed_endpoint_refused, 2, "each call on a closed endpoint gets a status"})
