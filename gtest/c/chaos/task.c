/* Operations under way, and waiting for them. */
#include "player.h"

#include <poll.h>

struct task *tasks;

struct task *new_task(const char *name, struct way *way, void (*end)(struct task *))
{
    struct task **last = &tasks;
    while (*last)
        last = &(*last)->next;
    *last = poisoned(sizeof **last);
    **last = (struct task){.name = name, .way = way, .end = end};
    if (way) {
        way->users++;
        way->channel->pending++;
    }
    return *last;
}

int count_tasks(bool (*fits)(const struct task *))
{
    int count = 0;
    for (struct task *task = tasks; task; task = task->next)
        count += fits(task);
    return count;
}

struct task *pick_task(bool (*fits)(const struct task *))
{
    struct task *picked = NULL;
    int count = 0;
    for (struct task *task = tasks; task; task = task->next)
        if (fits(task) && one_in(++count))
            picked = task;
    return picked;
}

bool is_outgoing(const struct task *task)
{
    return task->way;
}

bool succeeded(struct task *task)
{
    struct channel *channel = task->way->channel;
    if (task->op.status == UCS_OK)
        return true;
    if (task->op.status == UCS_ERR_CANCELED && task->way->is_forced) {
        ledger->tally.forced_out++;
        return false;
    }
    CHECK(channel_is_broken(channel), "%s to the healthy player %d: %s", task->name, channel->peer,
          ucs_status_string(task->op.status));
    channel->has_failed = true;
    ledger->tally.failed++;
    return false;
}

void cancel_task(struct task *task)
{
    task->is_cancelled = true;
    op_cancel(&task->op);
}

static bool is_put_off(const struct task *task)
{
    return task->start;
}

bool start_a_task(void)
{
    struct task *task = pick_task(is_put_off);
    if (!task)
        return false;
    void (*start)(struct task *) = task->start;
    task->start = NULL;
    start(task);
    return true;
}

void reap(void)
{
    for (struct task **place = &tasks, *task; (task = *place);) {
        if (!op_done(&task->op)) {
            place = &task->next;
            continue;
        }
        task->end(task);
        op_wait(&task->op);
        *place = task->next;
        if (task->buffer)
            quarantine(task->buffer);
        if (task->way) {
            task->way->channel->pending--;
            release_way(task->way);
        }
        free(task);
    }
}

/* ---- Waiting ---- */

static void progress_or_sleep(int timeout_ms)
{
    if (!may_sleep) {
        progress();
        return;
    }
    if (ucp_worker_progress(worker))
        return;
    ucs_status_t status = ucp_worker_arm(worker);
    if (status == UCS_ERR_BUSY)
        return;
    expect_ok(status, "ucp_worker_arm");
    struct pollfd event = {.events = POLLIN};
    expect_ok(ucp_worker_get_efd(worker, &event.fd), "ucp_worker_get_efd");
    poll(&event, 1, timeout_ms);
    ledger->tally.sleeps += timeout_ms < 0;
}

void idle(void)
{
    progress_or_sleep(1); /* a change in the ledger wakes nobody */
    reap();
}

static bool is_bound_to_end(const struct task *task)
{
    return task->is_bound_to_end;
}

/* The sleep has no timeout, so a lost wake-up is a hang. */
void await_a_task(void)
{
    struct task *task = pick_task(is_bound_to_end);
    if (!task)
        return;
    step("%s for one %s with player %d", may_sleep ? "sleeping" : "polling", task->name,
         task->way ? task->way->channel->peer : sender_of(task->message->tag));
    while (!op_done(&task->op))
        progress_or_sleep(-1);
}
