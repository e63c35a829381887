/* Active messages. A header is the message's tag, and then a pattern of any length. */
#include "player.h"

enum { AM_ID = 3, MAX_FILLER = 6000 /* more than a tiny ring holds */ };

static size_t filler_length(const struct message *message)
{
    uint64_t seed = pattern_of(message), random = next_random(&seed);
    return (random >> 8) % (random % 8 ? 24 : MAX_FILLER);
}

void send_active(struct channel *channel)
{
    static const uint32_t protocols[] = {0, 0, UCP_AM_SEND_FLAG_EAGER, UCP_AM_SEND_FLAG_RNDV};
    struct task *task = new_send("active send", channel, true);
    if (!task)
        return;
    const struct message *message = task->message;
    char header[sizeof message->tag + filler_length(message)];
    fill(mempcpy(header, &message->tag, sizeof message->tag), filler_length(message), ~pattern_of(message));

    ucp_request_param_t param = with_datatype(send_param(&task->op), task->buffer);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_AM_SEND_FLAG_COPY_HEADER | PICK(protocols) | (one_in(4) ? UCP_AM_SEND_FLAG_REPLY : 0);
    op_started(&task->op, ucp_am_send_nbx(task->way->ep, AM_ID, header, sizeof header, task->buffer->buffer,
                                          task->buffer->count, &param));
}

static void fetch(struct task *task)
{
    struct typed *buffer = task->buffer = typed_poisoned(roll(LAYOUTS), task->message->length, roll(1000));
    ucp_request_param_t param = with_datatype(length_recv_param(&task->op), buffer);
    task->is_bound_to_end = true;
    op_started(&task->op, ucp_am_recv_data_nbx(worker, task->handle, buffer->buffer, buffer->count, &param));
}

static void stop_keeping(struct task *task)
{
    op_complete(&task->op, UCS_OK);
}

static void release_kept(struct task *task)
{
    verify(task->handle, task->message->length, pattern_of(task->message));
    ucp_am_data_release(worker, task->handle);
}

/* The ledger keeps a sender's messages to us in the order of sending, across its links too. */
static void check_in_order(const struct message *message)
{
    static const struct message *latest[MAX_PLAYERS];
    const struct message **from_sender = &latest[sender_of(message->tag)];
    CHECK(!*from_sender || *from_sender < message, "the active message %#lx overtook %#lx", (*from_sender)->tag,
          message->tag);
    *from_sender = message;
}

static ucs_status_t on_message(void *arg, const void *header, size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    (void)arg;
    ucp_tag_t tag;
    CHECK(is_case_thread, "a handler ran on a thread of the library's");
    CHECK(header_length >= sizeof tag, "a header of %zu bytes", header_length);
    memcpy(&tag, header, sizeof tag);
    struct message *message = see_message(tag, length, true);
    CHECK(header_length == sizeof tag + filler_length(message), "%#lx has a header of %zu bytes", tag, header_length);
    verify((const char *)header + sizeof tag, filler_length(message), ~pattern_of(message));
    check_in_order(message);
    take_message(message);

    bool is_rendezvous = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    if (!is_rendezvous) {
        verify(data, length, pattern_of(message));
        if (!(param->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA) || length == 0 || one_in(2))
            return UCS_OK;
    }
    struct task *task = new_task("active receive", NULL, is_rendezvous ? end_receive : release_kept);
    task->message = message;
    task->handle = data;
    if (is_rendezvous && one_in(2))
        fetch(task);
    else
        task->start = is_rendezvous ? fetch : stop_keeping;
    return UCS_INPROGRESS;
}

void set_active_handler(void)
{
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
        .id = AM_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG | (one_in(2) ? UCP_AM_FLAG_PERSISTENT_DATA : 0),
        .cb = on_message,
    };
    expect_ok(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");
}
