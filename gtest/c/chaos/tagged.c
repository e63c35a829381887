/* Tagged sends, receives, probes and cancels. */
#include "player.h"

enum { MAX_POSTED = 12 };

/* ---- Sending ---- */

void send_tagged(struct channel *channel)
{
    struct task *task = new_send("tagged send", channel, false);
    if (!task)
        return;
    struct typed *buffer = task->buffer;
    task->message->is_synchronous = one_in(5);
    ucp_request_param_t param = with_datatype(send_param(&task->op), buffer);
    __auto_type send = task->message->is_synchronous ? ucp_tag_send_sync_nbx : ucp_tag_send_nbx;
    op_started(&task->op, send(task->way->ep, buffer->buffer, buffer->count, task->message->tag, &param));
    if (one_in(30))
        cancel_task(task);
}

static bool is_tagged_send(const struct task *task)
{
    return task->way && task->message && !task->message->is_active;
}

void cancel_send(void)
{
    struct task *task = pick_task(is_tagged_send);
    if (task)
        cancel_task(task);
}

/* ---- Receiving ---- */

struct pattern {
    ucp_tag_t tag, mask;
    int class; /* that it is likely to match */
};

static struct pattern roll_pattern(void)
{
    int sender = roll(ledger->player_count), class = roll_class();
    const struct account *account = &ledger->accounts[sender][me][channels[sender].link];
    int number = account->message_count - 1 - roll(6);
    if (number >= 0 && one_in(6)) { /* one message, out of its turn */
        ucp_tag_t tag = account->messages[number].tag;
        return (struct pattern){tag & ~TAG_MARK, ~TAG_MARK, (uint8_t)(tag >> CLASS_SHIFT)};
    }
    struct pattern pattern = {(ucp_tag_t)sender << SENDER_SHIFT | class << CLASS_SHIFT, 0, class};
    if (one_in(2))
        pattern.mask |= 0xffull << SENDER_SHIFT;
    if (!one_in(3))
        pattern.mask |= 0xff << CLASS_SHIFT;
    else if (class < 2)
        pattern.class++;
    return pattern;
}

static void end_posted(struct task *task)
{
    /* The harness keeps nothing of what a failed receive had matched. */
    if (task->op.request && task->op.status != UCS_OK)
        ucp_tag_recv_request_test(task->op.request, &task->op.info);
    if (task->is_cancelled && task->op.status == UCS_ERR_CANCELED && !(task->op.info.sender_tag & TAG_MARK)) {
        CHECK(untouched(task->buffer->memory, task->buffer->memory_length), "a cancelled receive has got data");
        ledger->tally.cancelled_receives++;
        return;
    }
    CHECK(task->op.info.sender_tag & TAG_MARK, "a receive that had not matched ended with: %s",
          ucs_status_string(task->op.status));
    task->message = see_message(task->op.info.sender_tag, task->op.info.length, false);
    log_match(task->receive, task->message, true);
    end_receive(task);
}

static bool is_posted(const struct task *task)
{
    return task->end == end_posted;
}

void post_receive(void)
{
    if (count_tasks(is_posted) >= MAX_POSTED)
        return;
    struct pattern pattern = roll_pattern();
    struct task *task = new_task("tagged receive", NULL, end_posted);
    struct typed *buffer = task->buffer = typed_poisoned(roll(LAYOUTS), class_limit[pattern.class], roll(1000));
    task->receive = log_receive(pattern.tag, pattern.mask, now());
    ucp_request_param_t param = with_datatype(tag_recv_param(&task->op), buffer);
    op_started(&task->op, ucp_tag_recv_nbx(worker, buffer->buffer, buffer->count, pattern.tag, pattern.mask, &param));
}

static void cancel_posted(struct task *task)
{
    log_cancel(task->receive);
    cancel_task(task);
}

void cancel_receive(void)
{
    struct task *task = pick_task(is_posted);
    if (task)
        cancel_posted(task);
}

void cancel_all_receives(void)
{
    for (struct task *task = tasks; task; task = task->next)
        if (is_posted(task))
            cancel_posted(task);
}

/* ---- Probing ---- */

static void receive_probed(struct task *task)
{
    struct typed *buffer = task->buffer = typed_poisoned(roll(LAYOUTS), task->message->length, roll(1000));
    ucp_request_param_t param = with_datatype(tag_recv_param(&task->op), buffer);
    task->is_bound_to_end = true;
    op_started(&task->op, ucp_tag_msg_recv_nbx(worker, buffer->buffer, buffer->count, task->handle, &param));
}

static bool probe_for(struct pattern pattern, bool takes)
{
    ucp_tag_recv_info_t info;
    double posted_at = now();
    ucp_tag_message_h handle = ucp_tag_probe_nb(worker, pattern.tag, pattern.mask, takes, &info);
    if (!handle)
        return false;
    struct message *message = see_message(info.sender_tag, info.length, false);
    log_match(log_receive(pattern.tag, pattern.mask, posted_at), message, takes);
    if (takes) {
        struct task *task = new_task("probed receive", NULL, end_receive);
        task->message = message;
        task->handle = handle;
        task->start = receive_probed;
    }
    return true;
}

void probe(void)
{
    probe_for(roll_pattern(), !one_in(4));
}

void claim_all_tagged(void)
{
    while (probe_for((struct pattern){0}, true))
        ;
}
