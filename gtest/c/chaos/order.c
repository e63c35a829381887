/* MPI's rules for matching. Receives complete in any order, so they are logged, and judged when all have ended.
 * A probe that finds a message is logged as a receive. */
#include "player.h"

static struct receive {
    ucp_tag_t tag, mask;
    struct message *message;
    double posted_at, matched_by, cancelled_at;
} receives[1 << 18];
static int receive_count;

int log_receive(ucp_tag_t tag, ucp_tag_t mask, double posted_at)
{
    CHECK(receive_count < (int)COUNT(receives), "cannot set up: the log of receives is full");
    receives[receive_count] = (struct receive){.tag = tag, .mask = mask, .posted_at = posted_at};
    return receive_count++;
}

static bool matches(const struct receive *receive, const struct message *message)
{
    return !message->is_active && ((receive->tag ^ message->tag) & receive->mask) == 0;
}

void log_match(int number, struct message *message, bool takes)
{
    struct receive *receive = &receives[number];
    CHECK(matches(receive, message), "%#lx matched the tag %#lx with the mask %#lx", message->tag, receive->tag,
          receive->mask);
    receive->message = message;
    receive->matched_by = now();
    if (takes) {
        take_message(message);
        message->receive = number;
    }
}

void log_cancel(int number)
{
    if (!receives[number].cancelled_at)
        receives[number].cancelled_at = now();
}

static void check_no_message_was_passed(int number)
{
    const struct message *got = receives[number].message;
    for (const struct message *earlier = account_of(got->tag)->messages; earlier < got; earlier++)
        if (matches(&receives[number], earlier))
            CHECK(earlier->is_taken ? earlier->receive < number : earlier->fate != SENT,
                  "the message %#lx overtook %#lx", got->tag, earlier->tag);
}

/* An earlier receive that never matched must have been cancelled by then. */
static void check_no_receive_was_passed(const struct receive *receive)
{
    for (const struct receive *earlier = receives; earlier < receive; earlier++)
        if (!earlier->message && matches(earlier, receive->message))
            CHECK(earlier->cancelled_at <= receive->matched_by, "the message %#lx passed over a posted receive",
                  receive->message->tag);
}

void audit_order(void)
{
    for (int number = 0; number < receive_count; number++) {
        const struct receive *receive = &receives[number];
        const struct message *message = receive->message;
        if (!message)
            continue;
        check_no_message_was_passed(number);
        check_no_receive_was_passed(receive);
        if (message->is_taken && message->receive == number && message->fate == SENT && message->is_synchronous)
            CHECK(receive->posted_at <= message->ended_at, "the synchronous send %#lx ended before its receive began",
                  message->tag);
    }
}
