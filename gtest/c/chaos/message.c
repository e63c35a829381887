/* What becomes of each tagged or active message: one that was sent arrives once, and a cancelled one never. */
#include "player.h"

int sender_of(ucp_tag_t tag)
{
    return (uint8_t)(tag >> SENDER_SHIFT);
}

static int link_of(ucp_tag_t tag)
{
    return (uint8_t)(tag >> LINK_SHIFT);
}

uint64_t pattern_of(const struct message *message)
{
    return (char *)message - (char *)ledger;
}

/* Each side makes its own entry first, so one of them sees both. */
static void check_not_both_seen_and_cancelled(const struct message *message)
{
    CHECK(!message->is_seen || message->fate != CANCELLED, "the message %#lx was cancelled, and yet it matched",
          message->tag);
}

/* ---- The sender ---- */

static void end_send(struct task *task)
{
    struct message *message = task->message;
    message->ended_at = now();
    if (task->op.status == UCS_ERR_CANCELED && task->is_cancelled && !message->is_abandoned) {
        message->fate = CANCELLED;
        ledger->tally.cancelled_sends++;
        check_not_both_seen_and_cancelled(message);
    } else {
        message->fate = succeeded(task) ? SENT : FAILED;
    }
}

struct task *new_send(const char *name, struct channel *channel, bool is_active)
{
    int number = channel->account->message_count, class = roll_class();
    if (number == MAX_MESSAGES)
        return NULL;
    struct message *message = &channel->account->messages[number];
    message->tag =
        TAG_MARK | (ucp_tag_t)me << SENDER_SHIFT | channel->link << LINK_SHIFT | class << CLASS_SHIFT | number;
    message->length = roll_length(class);
    message->is_active = is_active;
    channel->account->message_count++;

    struct task *task = new_task(name, channel->way, end_send);
    task->message = message;
    task->buffer = typed_patterned(roll(LAYOUTS), message->length, pattern_of(message));
    return task;
}

/* ---- The receiver ---- */

struct account *account_of(ucp_tag_t tag)
{
    CHECK(sender_of(tag) < MAX_PLAYERS && link_of(tag) < LINKS, "nobody has sent the tag %#lx", tag);
    return &ledger->accounts[sender_of(tag)][me][link_of(tag)];
}

struct message *see_message(ucp_tag_t tag, size_t length, bool is_active)
{
    struct account *account = account_of(tag);
    CHECK((uint16_t)tag < account->message_count, "nobody has sent the tag %#lx", tag);
    struct message *message = &account->messages[(uint16_t)tag];
    CHECK(message->tag == tag && message->length == length && message->is_active == is_active,
          "the message %#lx of %zu bytes came as %#lx of %zu", message->tag, message->length, tag, length);
    CHECK(!message->is_taken, "the message %#lx came twice", tag);
    message->is_seen = true;
    check_not_both_seen_and_cancelled(message);
    hear_from(sender_of(tag));
    return message;
}

void take_message(struct message *message)
{
    message->is_taken = true;
    ++*(message->is_active ? &ledger->tally.active : &ledger->tally.tagged);
}

void end_receive(struct task *task)
{
    struct message *message = task->message;
    ucs_status_t status = task->op.status;
    bool fits = message->length <= task->buffer->length;
    if (status == (fits ? UCS_OK : UCS_ERR_MESSAGE_TRUNCATED)) {
        if (fits)
            typed_verify(task->buffer, message->length, pattern_of(message));
        ledger->tally.truncated += !fits;
        return;
    }
    bool has_excuse = is_broken(sender_of(message->tag), link_of(message->tag)) ||
                      (status == UCS_ERR_CANCELED && message->is_abandoned);
    CHECK(has_excuse && status != UCS_OK, "%s of %#lx, %zu bytes into %zu: %s", task->name, message->tag,
          message->length, task->buffer->length, ucs_status_string(status));
    message->has_failed = true;
    ledger->tally.failed++;
}

static bool is_missing(const struct message *message)
{
    return message->fate == SENT && !message->is_taken;
}

static bool is_lost(const struct message *message)
{
    return message->fate == SENT && message->has_failed;
}

/* Among the messages to us on links that are whole. */
static const struct message *find_message(bool (*fits)(const struct message *))
{
    for (int peer = 0; peer < MAX_PLAYERS; peer++)
        for (int link = 0; link < LINKS; link++) {
            const struct account *account = &ledger->accounts[peer][me][link];
            for (int i = 0; i < account->message_count && !is_broken(peer, link); i++)
                if (fits(&account->messages[i]))
                    return &account->messages[i];
        }
    return NULL;
}

bool has_all_messages(void)
{
    return !find_message(is_missing);
}

void audit_messages(void)
{
    const struct message *lost = find_message(is_lost);
    CHECK(!lost, "the send of %#lx succeeded, but its receive failed", lost->tag);
}
