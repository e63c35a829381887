/* A player's life: random actions until the round is over, then an orderly end at which everything must add up. */
#include "player.h"

#include <sched.h>

enum { MAX_ACTIONS = 2500, MAX_PENDING = 12 /* to one peer */ };

int me;
bool handles_errors, may_sleep;

static void set(const char *name, const char *value)
{
    char *settings = ledger->players[me].settings;
    size_t used = strlen(settings);
    snprintf(settings + used, sizeof ledger->players[me].settings - used, " %s=%s", name, value);
    CHECK_SYS(setenv(name, value, 1) == 0);
}

/* Each player has its own, since nothing says that the ranks of a job agree. */
static void choose_settings(enum transports transports)
{
    static const char *const with_shm[][3] = {{"sm,self", "sm,self", "mm,self"}, {"all", "all", "mm,tcp,self"}};
    static const char *const rings[] = {"4k", "4k", "4k", "64k"}, *const budgets[] = {"1", "4k", "64k", "auto"};
    static const char *const thresholds[] = {"auto", "auto", "0", "256", "8k", "inf"};
    static const char *const schemes[] = {"auto", "am", "get_zcopy", "get_zcopy"};

    struct player *player = &ledger->players[me];
    handles_errors = !one_in(4);
    may_sleep = one_in(2);
    sprintf(player->settings, "%s error handling, %s,", handles_errors ? "with" : "without",
            may_sleep ? "sleeps" : "polls");
    player->has_shm = transports == ONLY_SHM || (transports == MIXED && me % 3 != 0);
    set("UCX_TLS", player->has_shm ? PICK(with_shm[transports == MIXED]) : "tcp,self");
    set("UCX_SHM_RING_SIZE", PICK(rings));
    set("UCX_UNEXPECTED_BUDGET", PICK(budgets));
    set("UCX_RNDV_THRESH", PICK(thresholds));
    set("UCX_RNDV_SCHEME", PICK(schemes));
    if (one_in(2)) /* so that the kernel takes only a part of a write */
        set("UCX_TCP_SNDBUF", "128k");
}

static uint64_t features(void)
{
    return UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM | RMA_FEATURES | (may_sleep ? UCP_FEATURE_WAKEUP : 0);
}

static void join(void)
{
    open_worker(features(), one_in(4) ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SINGLE);
    set_active_handler();
    open_memory();
    allow_cuts();
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    expect_ok(ucp_worker_query(worker, &attr), "ucp_worker_query");
    memcpy(ledger->players[me].address.bytes, attr.address, attr.address_length);
    ucp_worker_release_address(worker, attr.address);
    ledger->players[me].stage = PLAYING;
}

/* ---- Playing ---- */

static void fence(void)
{
    expect_ok(ucp_worker_fence(worker), "ucp_worker_fence");
}

static void start_one(void)
{
    start_a_task();
}

/* The library's own thread has to serve the peers meanwhile. */
static void be_absent(void)
{
    usleep(roll(3000));
}

static void yield(void)
{
    sched_yield();
}

static const struct action {
    int weight;
    void (*on_channel)(struct channel *);
    void (*alone)(void);
} actions[] = {
    {100, send_tagged},   {40, send_active},   {25, write_stream},       {30, put_cell},        {25, get_cell},
    {30, apply_atomic},   {10, flush_channel}, {6, replace_way},         {70, 0, post_receive}, {12, 0, cancel_receive},
    {16, 0, cancel_send}, {40, 0, probe},      {50, 0, start_one},       {4, 0, fence},         {2, 0, flush_worker},
    {6, 0, await_a_task}, {1, 0, be_absent},   {3, 0, claim_all_tagged}, {40, 0, yield},
};

static const struct action *roll_action(void)
{
    int total = 0;
    for (size_t i = 0; i < COUNT(actions); i++)
        total += actions[i].weight;
    const struct action *action = actions;
    for (int left = roll(total); (left -= action->weight) >= 0;)
        action++;
    return action;
}

/* Returns whether the action counts: one towards a peer does, unless too much is pending there. */
static bool act(void)
{
    const struct action *action = roll_action();
    struct channel *channel = &channels[roll(ledger->player_count)];
    if (action->alone)
        action->alone();
    if (action->alone || !channel->way || channel->pending >= MAX_PENDING || (channel->peer == me && one_in(2)))
        return false;
    action->on_channel(channel);
    return true;
}

/* Takes whatever the peers send, and starts nothing that they would have to answer. */
static void serve(void)
{
    tend_channels(false);
    claim_all_tagged();
    while (start_a_task())
        ;
    idle();
}

static void play_until_over(void)
{
    for (int done = 0; !ledger->is_over;) {
        step("playing, after %d actions", done);
        if (done >= MAX_ACTIONS) {
            serve();
            continue;
        }
        tend_channels(true);
        for (int burst = 1 + roll(6); burst > 0; burst--) {
            bool counts = act();
            done += counts;
            ledger->tally.actions += counts;
            reap();
        }
        ucp_worker_progress(worker);
        reap();
    }
}

/* ---- Ending ---- */

static void describe_wait(const char *goal)
{
    struct task *task = pick_task(is_outgoing);
    if (task)
        step("%s; pending: %s to player %d", goal, task->name, task->way->channel->peer);
    else
        step("%s; pending: %s", goal, tasks ? tasks->name : "nothing");
}

#define WAIT_UNTIL(condition, turn) \
    while (!(condition)) { \
        describe_wait("until " #condition); \
        turn(); \
    }

static bool all_reached(enum stage stage)
{
    for (int i = 0; i < ledger->player_count; i++)
        if (ledger->players[i].stage < stage && !ledger->players[i].is_killed)
            return false;
    return true;
}

static void finish_tasks(void)
{
    start_a_task();
    idle();
}

static void end_round(void)
{
    struct player *player = &ledger->players[me];
    forbid_cuts();
    WAIT_UNTIL(!pick_task(is_outgoing), serve);
    flush_worker();
    WAIT_UNTIL(!pick_task(is_outgoing), serve);
    player->stage = HAS_SENT_ALL;

    WAIT_UNTIL(all_reached(HAS_SENT_ALL), serve);
    WAIT_UNTIL(has_all_messages(), serve);
    WAIT_UNTIL(channels_are_settled(), serve);
    claim_all_tagged();
    cancel_all_receives();
    for (int peer = 0; peer < MAX_PLAYERS; peer++)
        if (channels[peer].reading)
            cancel_task(channels[peer].reading);
    WAIT_UNTIL(!tasks, finish_tasks);
    step("auditing");
    audit_messages();
    audit_order();
    audit_memory();
    player->stage = HAS_AUDITED;

    WAIT_UNTIL(all_reached(HAS_AUDITED), finish_tasks);
    close_channels();
    WAIT_UNTIL(!tasks, finish_tasks);
    player->stage = HAS_CLOSED;
    WAIT_UNTIL(all_reached(HAS_CLOSED) && !tasks, finish_tasks);
}

void play(int player, enum transports transports)
{
    me = player;
    seed_dice(ledger->seed << 8 | (me + 1));
    choose_settings(transports);
    warm_up(features());
    note_resources();

    join();
    play_until_over();
    end_round();
    close_memory();
    close_worker();
    empty_quarantine();
    check_resources();
    ledger->players[me].stage = HAS_FINISHED;
    _exit(0);
}
