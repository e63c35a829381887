/* The library's own thread: what it does while a worker's owner is away, and what it leaves behind. */
#include "typed.h"

/* Rank 1 makes no call between posting and the end of the receive. The first round has to connect, too. */
static void absent_sender(void)
{
    const size_t length = MIB;
    start(UCP_FEATURE_TAG);
    for (int round = 0; round < 3; round++) {
        step("round %d", round);
        struct op op;
        if (rank == 0)
            recv_pattern(length, round);
        else
            post_send(&op, ep_to(0), patterned(length, round), length, round);
        barrier_without_progress();
        if (rank == 1)
            expect_ok(op_wait(&op), "send");
    }
    finish();
}

/* The harness fails any callback that runs on another thread. */
static void absent_generic_receiver(void)
{
    enum { PENDING_TAG = 100 };
    struct op pending, op;
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), 8, 0);
    /* A send in progress keeps the library's thread looking at the worker. */
    if (rank == 0)
        post_sync_send(&pending, ep_to(1), patterned(8, PENDING_TAG), 8, PENDING_TAG);
    for (int i = 0; i < SIZE_COUNT; i++) {
        step("%zu bytes", sizes[i]);
        struct typed *typed = rank == 0 ? typed_poisoned(GENERIC, sizes[i], i) : NULL;
        if (rank == 0)
            typed_post_recv(&op, typed, i);
        barrier_without_progress();
        if (rank == 1) {
            /* Its end proves the match. */
            post_sync_send(&op, ep_to(0), patterned(sizes[i], i), sizes[i], i);
            expect_ok(op_wait(&op), "send");
        }
        barrier_without_progress();
        if (rank == 0) {
            expect_ok(op_wait(&op), "receive");
            typed_verify(typed, sizes[i], i);
            typed_free(typed);
        }
    }
    if (rank == 0)
        expect_ok(op_wait(&pending), "send");
    else
        recv_pattern(8, PENDING_TAG);
    finish();
}

static void kill_with_living_child(void)
{
    start(UCP_FEATURE_TAG);
    ucp_ep_h ep = open_ep(1 - rank, UCP_ERR_HANDLING_MODE_PEER);
    swap_patterns(ep, MIB, 1);
    if (rank == 1) {
        pid_t child = fork();
        CHECK_SYS(child >= 0);
        if (child == 0) {
            while (!board->rank[0].gone && !board->failed)
                usleep(1000);
            _exit(0);
        }
        barrier();
        sleep_until_killed();
    }
    barrier();
    kill_rank(1);
    step("waiting for the error callback");
    while (ep_errors.calls == 0)
        progress();
    expect(ep_errors.status, UCS_ERR_CONNECTION_RESET, "the peer's death");
    close_worker();
}

static void last_worker_leaves_nothing(void)
{
    int descriptors = count_entries("/proc/self/fd");
    for (int round = 0; round < 2; round++) {
        start(UCP_FEATURE_TAG);
        swap_all_sizes(ep_to(1 - rank));
        swap_patterns(ep_to(rank), MIB, 1);
        barrier();
        close_worker();
        step("counting what is left");
        int left = count_entries("/proc/self/fd") - descriptors;
        CHECK(left == 0, "%d descriptors are left", left);
        /* The kernel lists a thread for a moment after it has been joined. */
        for (double deadline = now() + 5; count_entries("/proc/self/task") > 1; usleep(1000))
            CHECK(now() < deadline, "a thread is left");
    }
}

CASES({"absent_sender", absent_sender, 2, "a large message arrives while its sender makes no call"},
      {"absent_generic_receiver", absent_generic_receiver, 2, "unpacking waits for the owner's thread"},
      {"kill_with_living_child", kill_with_living_child, 2, "a forked child does not hide its parent's death"},
      {"last_worker_leaves_nothing", last_worker_leaves_nothing, 2, "no thread or descriptor outlives the workers"})
