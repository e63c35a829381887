/* Sleeping on the worker's descriptor. */
#include "harness.h"

#include <poll.h>
#include <sys/epoll.h>

static struct pollfd worker_event = {.events = POLLIN};

/* One turn of the documented event loop: drain, arm, sleep.
 * Returns false if the sleep timed out. */
static bool event_loop_turn(struct op *awaited, int timeout_ms)
{
    while (ucp_worker_progress(worker))
        ;
    if (awaited && op_done(awaited))
        return true;
    ucs_status_t status = ucp_worker_arm(worker);
    if (status == UCS_ERR_BUSY)
        return true;
    expect_ok(status, "ucp_worker_arm");
    return poll(&worker_event, 1, timeout_ms) != 0;
}

static void sleep_until_done(struct op *op)
{
    while (!op_done(op))
        CHECK(event_loop_turn(op, 3000), "lost wake-up: slept 3 s with an operation pending");
    expect_ok(op_wait(op), "operation");
}

static void sleep_until(bool (*condition)(void))
{
    while (!condition())
        if (!ucp_worker_progress(worker))
            expect_ok(ucp_worker_wait(worker), "ucp_worker_wait");
}

static void start_with_events(void)
{
    start(UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP);
    expect_ok(ucp_worker_get_efd(worker, &worker_event.fd), "ucp_worker_get_efd");
    swap_patterns(ep_to(1 - rank), 8, EXACT_TAG);
    barrier();
}

static void wakeup_ping_pong(void)
{
    start_with_events();
    char *buffer = poisoned(MAX_SIZE);
    uint64_t seed = rank;
    for (int i = 0; i < 6000; i++) {
        size_t length = i % 25 ? 8 : sizes[i / 25 % SIZE_COUNT];
        struct op op;
        step("message %d of %zu bytes", i, length);
        /* A random pause moves the send across the other side's arming. */
        for (double end = now() + next_random(&seed) % 30 * 1e-6; now() < end;)
            ;
        if (i % 2 == rank) {
            fill(buffer, length, i);
            post_send(&op, ep_to(1 - rank), buffer, length, i);
        } else {
            post_recv(&op, buffer, length, i, EXACT_TAG);
        }
        sleep_until_done(&op);
        verify(buffer, length, i);
    }

    step("idle");
    int turns = 0;
    for (double end = now() + 0.3; now() < end; turns++)
        event_loop_turn(NULL, 100);
    CHECK(turns < 100, "an idle worker woke %d times in 0.3 s", turns);
    step("signalling");
    while (ucp_worker_arm(worker) == UCS_ERR_BUSY)
        progress();
    expect_ok(ucp_worker_signal(worker), "ucp_worker_signal");
    CHECK(poll(&worker_event, 1, 1000) == 1, "ucp_worker_signal woke nobody");
    finish();
}

/* Long enough for the other side to have fallen asleep. */
static void let_it_fall_asleep(void)
{
    usleep(200000);
}

static void wakeup_wait(void)
{
    start_with_events();
    if (rank == 1) {
        let_it_fall_asleep();
        send_pattern(ep_to(0), 8, 1);
    } else {
        struct op op;
        char buffer[8];
        int turns = 0;
        for (post_recv(&op, buffer, sizeof buffer, 1, EXACT_TAG); !op_done(&op); turns++)
            if (!ucp_worker_progress(worker))
                expect_ok(ucp_worker_wait(worker), "ucp_worker_wait");
        CHECK(turns < 100, "ucp_worker_wait returned %d times for one message", turns);
        expect_ok(op_wait(&op), "receive");
    }
    finish();
}

/* The sleeper acknowledges each signal before the next, so that a lost one hangs. */
static void signal_or_sleep(int thread)
{
    static atomic_int signalled, seen;
    for (int round = 1; round <= 500; round++)
        if (thread == 0) {
            while (signalled < round)
                if (!ucp_worker_progress(worker))
                    expect_ok(ucp_worker_wait(worker), "ucp_worker_wait");
            seen = round;
        } else {
            signalled = round;
            expect_ok(ucp_worker_signal(worker), "ucp_worker_signal");
            while (seen < round)
                usleep(round % 50);
        }
}

static void wakeup_signal(void)
{
    start_with_events();
    run_threads(2, signal_or_sleep);
    finish();
}

static void wakeup_external_set(void)
{
    int set = epoll_create1(0);
    open_worker(UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP, UCS_THREAD_MODE_SINGLE);
    ucp_worker_destroy(worker);
    ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_EVENT_FD | UCP_WORKER_PARAM_FIELD_USER_DATA,
                                  .event_fd = set,
                                  .user_data = &set};
    expect_ok(ucp_worker_create(context, &params, &worker), "ucp_worker_create");
    exchange_addresses();
    struct epoll_event event;
    if (rank == 0)
        while (ucp_worker_progress(worker) || ucp_worker_arm(worker) == UCS_ERR_BUSY)
            ;
    if (rank == 0)
        CHECK(epoll_wait(set, &event, 1, 0) == 0, "an idle worker made the set ready");
    barrier_without_progress();
    if (rank == 1) {
        send_pattern(ep_to(0), 8, 1);
    } else {
        CHECK(epoll_wait(set, &event, 1, -1) == 1 && event.data.ptr == &set, "the event lacks the worker's user data");
        recv_pattern(8, 1);
    }
    finish();
}

static void wakeup_blocked_sender(void)
{
    enum { MESSAGES = 4000, LENGTH = 8000 };
    static struct op sends[MESSAGES];
    start_with_events();
    if (rank == 0) {
        raise(SIGSTOP); /* so that no thread of the library's makes room either */
        for (int i = 0; i < MESSAGES; i++)
            recv_pattern(LENGTH, 1);
    } else {
        void *data = patterned(LENGTH, 1);
        let_it_fall_asleep();
        for (int i = 0; i < MESSAGES; i++)
            post_send(&sends[i], ep_to(0), data, LENGTH, 1);
        step("waiting for room");
        for (int turns = 0; event_loop_turn(NULL, 200); turns++)
            CHECK(turns < 1000, "a blocked sender spins");
        CHECK(!op_done(&sends[MESSAGES - 1]), "the sender was never blocked");
        CHECK_SYS(kill(board->rank[0].pid, SIGCONT) == 0);
        for (int i = 0; i < MESSAGES; i++)
            sleep_until_done(&sends[i]);
    }
    finish();
}

static void wakeup_new_client(void)
{
    struct sockaddr_in address;
    start(UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP);
    ucp_listener_h listener = serve_rank_1(&address);
    if (rank == 0)
        sleep_until(client_waits);
    else
        let_it_fall_asleep();
    ucp_ep_h ep = rank == 0 ? accept_client() : connect_to_listener(&address);
    swap_patterns(ep, 8, 1);
    check_transport(ep);
    if (listener)
        ucp_listener_destroy(listener);
    finish();
}

static bool peer_failed(void)
{
    return ep_errors.calls > 0;
}

static void wakeup_peer_death(void)
{
    struct sockaddr_in address;
    start(UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP);
    ucp_listener_h listener = serve_rank_1(&address);
    ucp_ep_h ep = rank == 0 ? accept_client() : connect_to_listener(&address);
    swap_patterns(ep, 8, 1);
    check_transport(ep);
    if (rank == 1) {
        let_it_fall_asleep();
        kill_rank(1);
    }
    sleep_until(peer_failed);
    expect(ep_errors.status, UCS_ERR_CONNECTION_RESET, "the error callback");
    ucp_listener_destroy(listener);
    close_worker();
}

static void wakeup_progress_after_arm(void)
{
    start_with_events();
    if (rank == 0) {
        do
            while (ucp_worker_progress(worker))
                ;
        while (ucp_worker_arm(worker) == UCS_ERR_BUSY);
        ucp_worker_progress(worker);
    }
    barrier_without_progress();
    if (rank == 0) {
        CHECK(poll(&worker_event, 1, 5000) == 1, "a message did not wake the armed worker");
        recv_pattern(8, 1);
    } else {
        send_pattern(ep_to(0), 8, 1);
    }
    finish();
}

CASES({"wakeup_progress_after_arm", wakeup_progress_after_arm, 2, "an idle progress call leaves the worker armed"},
      {"wakeup_ping_pong", wakeup_ping_pong, 2, "arm and poll lose no wake-up and sleep when idle"},
      {"wakeup_wait", wakeup_wait, 2, "ucp_worker_wait sleeps until a message comes"},
      {"wakeup_signal", wakeup_signal, 2, "no signal from another thread is lost"},
      {"wakeup_external_set", wakeup_external_set, 2, "a message makes the caller's own epoll set ready"},
      {"wakeup_blocked_sender", wakeup_blocked_sender, 2, "a sender sleeps until there is room"},
      {"wakeup_new_client", wakeup_new_client, 2, "a client wakes a sleeping server"},
      {"wakeup_peer_death", wakeup_peer_death, 2, "a client's death wakes a sleeping server"})
