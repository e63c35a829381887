/* Streams. One is written as chunks whose lengths and bytes both sides can work out, and is read in any pieces.
 * Its receive is also how a player without error handling learns that a link has ended. */
#include "player.h"

#include <sys/param.h>

static uint64_t chunk_pattern(int from, int to, int chunk)
{
    return ledger->seed << 32 | from << 28 | to << 24 | chunk;
}

static size_t chunk_length(uint64_t pattern)
{
    uint64_t random = next_random(&pattern);
    return 1 + (random >> 8) % class_limit[random % 3];
}

static void end_write(struct task *task)
{
    succeeded(task);
}

void write_stream(struct channel *channel)
{
    /* Partners are endpoints that were made in the same order, and a cut leaves that order in doubt. */
    if (channel->link > 0)
        return;
    uint64_t pattern = chunk_pattern(me, channel->peer, channel->account->chunk_count++);
    struct task *task = new_task("stream send", channel->anchor, end_write);
    struct typed *buffer = task->buffer = typed_patterned(roll(LAYOUTS), chunk_length(pattern), pattern);
    ucp_request_param_t param = with_datatype(send_param(&task->op), buffer);
    op_started(&task->op, ucp_stream_send_nbx(task->way->ep, buffer->buffer, buffer->count, &param));
}

/* ---- Reading ---- */

bool has_whole_stream(const struct channel *channel)
{
    return channel->chunks_read == ledger->accounts[channel->peer][me][channel->link].chunk_count;
}

static uint64_t next_pattern(const struct channel *channel)
{
    return chunk_pattern(channel->peer, me, channel->chunks_read);
}

static void advance(struct channel *channel, size_t length)
{
    CHECK(!has_whole_stream(channel), "the stream of player %d has more than was sent", channel->peer);
    channel->chunk_offset += length;
    if (channel->chunk_offset == chunk_length(next_pattern(channel))) {
        channel->chunk_offset = 0;
        channel->chunks_read++;
        ledger->tally.chunks++;
    }
}

static void check_bytes(struct channel *channel, const char *bytes, size_t length)
{
    for (size_t part; length > 0; bytes += part, length -= part) {
        part = MIN(length, chunk_length(next_pattern(channel)) - channel->chunk_offset);
        char *wanted = patterned(channel->chunk_offset + part, next_pattern(channel));
        CHECK(memcmp(bytes, wanted + channel->chunk_offset, part) == 0, "wrong data in the stream of player %d",
              channel->peer);
        free(wanted);
        advance(channel, part);
    }
}

static void go_down(struct channel *channel, ucs_status_t status)
{
    CHECK(channel_is_broken(channel), "a stream receive from the healthy player %d: %s", channel->peer,
          ucs_status_string(status));
    channel->is_down = true;
}

static void end_read(struct task *task)
{
    struct channel *channel = task->channel;
    struct typed *buffer = task->buffer;
    size_t length = task->op.info.length;
    channel->reading = NULL;
    if (task->op.status == UCS_ERR_CANCELED && task->is_cancelled)
        return;
    if (task->op.status != UCS_OK) {
        go_down(channel, task->op.status);
        return;
    }
    CHECK(length >= task->wanted && length <= buffer->length, "a stream receive of %lu to %zu bytes got %zu",
          task->wanted, buffer->length, length);
    if (buffer->layout == CONTIGUOUS) {
        check_bytes(channel, buffer->memory, length);
        CHECK(untouched(buffer->memory + length, buffer->memory_length - length), "a stream receive wrote too much");
    } else {
        typed_verify(buffer, length, next_pattern(channel));
        advance(channel, length);
    }
}

static void post_read(struct channel *channel)
{
    /* An odd length makes bytes the elements, so that the receive can end anywhere. */
    bool waits_for_all = one_in(2);
    size_t rest = chunk_length(next_pattern(channel)) - channel->chunk_offset;
    size_t length = waits_for_all ? rest : roll_length(1 + roll(2)) | 1;
    enum layout layout = waits_for_all && channel->chunk_offset == 0 ? roll(LAYOUTS) : CONTIGUOUS;

    struct task *task = channel->reading = new_task("stream receive", NULL, end_read);
    struct typed *buffer = task->buffer = typed_poisoned(layout, length, roll(1000));
    task->channel = channel;
    task->wanted = waits_for_all ? length : 1;
    ucp_request_param_t param = with_datatype(length_recv_param(&task->op), buffer);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = waits_for_all ? UCP_STREAM_RECV_FLAG_WAITALL : 0;
    op_started(&task->op,
               ucp_stream_recv_nbx(channel->anchor->ep, buffer->buffer, buffer->count, &task->op.info.length, &param));
}

static void take_held_data(struct channel *channel)
{
    size_t length;
    void *data = ucp_stream_recv_data_nb(channel->anchor->ep, &length);
    if (UCS_PTR_IS_ERR(data)) {
        go_down(channel, UCS_PTR_STATUS(data));
    } else if (data) {
        check_bytes(channel, data, length);
        ucp_stream_data_release(channel->anchor->ep, data);
    }
}

void read_stream(struct channel *channel)
{
    if (channel->is_down)
        return;
    if (channel->reading) {
        if (one_in(50))
            cancel_task(channel->reading);
    } else if (one_in(4)) {
        take_held_data(channel);
    } else {
        post_read(channel);
    }
}
