/* Sleeping on the worker's descriptor. */
#include "harness.h"

#include <poll.h>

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

CASES({"wakeup_ping_pong", wakeup_ping_pong, 2, "arm and poll lose no wake-up and sleep when idle"})
