/* Our endpoints to each player.
 *
 * A broken channel is not closed until its operations have ended by themselves and its error handler has run, since
 * that is what is being tested. After a cut both players open a new one, on which no error has an excuse. */
#include "player.h"

struct channel channels[MAX_PLAYERS];

static bool is_cut(int peer, int link)
{
    return link == 0 && (ledger->is_cut[me][peer] || ledger->is_cut[peer][me]);
}

bool is_broken(int peer, int link)
{
    return ledger->players[peer].is_killed || is_cut(peer, link);
}

bool channel_is_broken(const struct channel *channel)
{
    return is_broken(channel->peer, channel->link);
}

void hear_from(int peer)
{
    if (channels[peer].anchor)
        ledger->players[me].has_heard[peer] = true;
}

/* ---- Endpoints ---- */

static void on_error(void *arg, ucp_ep_h ep, ucs_status_t status)
{
    struct channel *channel = arg;
    struct way *way = channel->anchor && channel->anchor->ep == ep ? channel->anchor : channel->way;
    CHECK(way && way->ep == ep, "an error handler ran for a closed endpoint to player %d", channel->peer);
    CHECK(channel_is_broken(channel), "the healthy player %d was declared lost: %s", channel->peer,
          ucs_status_string(status));
    CHECK(!way->has_failed, "an endpoint's error handler ran twice");
    way->has_failed = true;
}

static struct way *open_way(struct channel *channel)
{
    const struct player *peer = &ledger->players[channel->peer];
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)peer->address.bytes,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {on_error, channel}};
    if (handles_errors)
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    struct way *way = poisoned(sizeof *way);
    *way = (struct way){.channel = channel, .users = 1};
    expect_ok(ucp_ep_create(worker, &params, &way->ep), "ucp_ep_create");
    for (int kind = 0; kind < KINDS_OF_MEMORY; kind++)
        expect_ok(ucp_ep_rkey_unpack(way->ep, peer->keys[kind].bytes, &way->keys[kind]), "ucp_ep_rkey_unpack");
    return way;
}

void release_way(struct way *way)
{
    if (--way->users > 0)
        return;
    for (int kind = 0; kind < KINDS_OF_MEMORY; kind++)
        ucp_rkey_destroy(way->keys[kind]);
    free(way);
}

static void end_close(struct task *task)
{
    succeeded(task);
}

static void abandon_tasks(struct way *way)
{
    way->is_forced = true;
    for (struct task *task = tasks; task; task = task->next) {
        if (task->way != way)
            continue;
        if (task->message)
            task->message->is_abandoned = true;
        forget_put(task);
    }
}

static void close_way(struct way **place)
{
    struct way *way = *place;
    if (!way)
        return;
    *place = NULL;
    struct task *task = new_task("close", way, end_close);
    ucp_request_param_t param = send_param(&task->op);
    if (handles_errors && one_in(2)) {
        abandon_tasks(way);
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        param.flags = UCP_EP_CLOSE_FLAG_FORCE;
    }
    op_started(&task->op, ucp_ep_close_nbx(way->ep, &param));
    release_way(way);
}

void replace_way(struct channel *channel)
{
    close_way(&channel->way);
    channel->way = open_way(channel);
    /* There is no telling whether that one is on the link that was cut, or on the next. */
    if (is_cut(channel->peer, channel->link))
        close_way(&channel->way);
}

/* ---- Channels ---- */

static void open_channel(int peer, int link)
{
    struct channel *channel = &channels[peer];
    *channel = (struct channel){.peer = peer, .link = link, .account = &ledger->accounts[me][peer][link]};
    channel->anchor = open_way(channel);
    channel->way = open_way(channel);
}

static bool has_wound_down(const struct channel *channel)
{
    bool was_told = !handles_errors || (channel->anchor->has_failed && (!channel->way || channel->way->has_failed));
    return channel->is_down && channel->pending == 0 && was_told;
}

static void close_channel(struct channel *channel)
{
    close_way(&channel->way);
    close_way(&channel->anchor);
    channel->is_retired = true;
}

void tend_channels(bool is_playing)
{
    for (int peer = 0; peer < ledger->player_count; peer++) {
        struct channel *channel = &channels[peer];
        if (channel->is_retired) {
            if (channel->pending == 0 && is_cut(peer, channel->link)) {
                open_channel(peer, channel->link + 1);
                ledger->tally.reconnections++;
            }
        } else if (!channel->anchor) {
            if (ledger->players[peer].stage != UNBORN)
                open_channel(peer, 0);
        } else if (!is_playing || one_in(8)) { /* late, so that operations are posted on failed endpoints too */
            if (has_wound_down(channel))
                close_channel(channel);
            else
                read_stream(channel);
        }
    }
}

bool channels_are_settled(void)
{
    for (int peer = 0; peer < ledger->player_count; peer++) {
        const struct channel *channel = &channels[peer];
        bool is_settled = ledger->players[peer].is_killed
                              ? !channel->anchor
                              : channel->anchor && !channel_is_broken(channel) && has_whole_stream(channel);
        if (!is_settled)
            return false;
    }
    return true;
}

static void check_its_transport(const struct channel *channel)
{
    bool by_shm = ledger->players[me].has_shm && ledger->players[channel->peer].has_shm;
    const char *name = channel->peer == me ? "self" : by_shm ? "shm" : "tcp";
    CHECK(uses_transport(channel->anchor->ep, name), "player %d is not reached by %s", channel->peer, name);
    if (channel->peer != me) {
        check_transport(channel->anchor->ep);
        ++*(by_shm ? &ledger->tally.shm_channels : &ledger->tally.tcp_channels);
    }
}

void close_channels(void)
{
    for (struct channel *channel = channels; channel < channels + MAX_PLAYERS; channel++)
        if (channel->anchor) {
            check_its_transport(channel);
            close_channel(channel);
        }
}
