/* Matching order in very deep queues, against a plain list. Rank 0 receives; each payload is its message's number. */
#include "harness.h"

enum { DEPTH = 40000, NONE = -1 };

/* Every mask has this bit, so no receive takes the message that ends a batch. */
#define LAST ((ucp_tag_t)1 << 63)

static const ucp_tag_t masks[] = {
    EXACT_TAG,
    EXACT_TAG,
    EXACT_TAG,
    EXACT_TAG,
    LAST | 0xffffffff,  /* any source */
    LAST | 0x100000155, /* scattered bits */
    EXACT_TAG << 32,    /* one source, any number */
    LAST,               /* anything */
};

static ucp_tag_t sent_tag[DEPTH], wanted_tag[DEPTH], wanted_mask[DEPTH];
static int message_of[DEPTH];
static bool taken[DEPTH];
static struct op ops[DEPTH];
static int payloads[DEPTH];

static ucp_tag_t random_tag(uint64_t *seed)
{
    ucp_tag_t source = next_random(seed) % 4;
    return source << 32 | next_random(seed) % 1000;
}

/* Each receive takes the oldest message that fits. Each message taking the oldest receive gives the same pairs. */
static void plan(void)
{
    uint64_t seed = 1;
    for (int i = 0; i < DEPTH; i++) {
        sent_tag[i] = random_tag(&seed);
        wanted_tag[i] = random_tag(&seed);
        wanted_mask[i] = masks[next_random(&seed) % COUNT(masks)];
    }
    for (int i = 0, oldest = 0; rank == 0 && i < DEPTH; i++) {
        while (taken[oldest])
            oldest++;
        message_of[i] = NONE;
        for (int m = oldest; m < DEPTH && message_of[i] == NONE; m++)
            if (!taken[m] && ((sent_tag[m] ^ wanted_tag[i]) & wanted_mask[i]) == 0) {
                message_of[i] = m;
                taken[m] = true;
            }
    }
}

static void send_batch(void)
{
    barrier();
    for (int i = 0; i < DEPTH; i++) {
        payloads[i] = i;
        post_send(&ops[i], ep_to(0), &payloads[i], sizeof(int), sent_tag[i]);
    }
    send_pattern(ep_to(0), 0, LAST);
    for (int i = 0; i < DEPTH; i++)
        expect_ok(op_wait(&ops[i]), "send");
}

static void expect_message(struct op *op, const int *payload, int message)
{
    expect_ok(op_wait(op), "receive");
    CHECK(*payload == message, "a receive got message %d, not %d", *payload, message);
    expect_info(&op->info, sizeof(int), sent_tag[message]);
}

static void receive_batch(enum arrival arrival)
{
    before_recv(arrival, LAST);
    for (int i = 0; i < DEPTH; i++)
        post_recv(&ops[i], &payloads[i], sizeof(int), wanted_tag[i], wanted_mask[i]);
    after_recv(arrival);
    recv_pattern(0, LAST);

    for (int i = 0; i < DEPTH; i++) {
        if (message_of[i] != NONE) {
            expect_message(&ops[i], &payloads[i], message_of[i]);
        } else {
            op_cancel(&ops[i]);
            expect(op_wait(&ops[i]), UCS_ERR_CANCELED, "a receive that nothing should match");
        }
    }
    for (int message = 0; message < DEPTH; message++)
        if (!taken[message]) {
            post_recv(&ops[0], &payloads[0], sizeof(int), 0, LAST);
            expect_message(&ops[0], &payloads[0], message);
        }
    CHECK(!ucp_tag_probe_nb(worker, 0, 0, 0, &ops[0].info), "a message is left over");
}

static void deep_queue(enum arrival arrival)
{
    plan();
    start(UCP_FEATURE_TAG);
    step("%d %s messages", DEPTH, arrival_name(arrival));
    if (rank == 0)
        receive_batch(arrival);
    else
        send_batch();
    finish();
}

static void deep_queue_of_receives(void)
{
    deep_queue(EXPECTED);
}

static void deep_queue_of_messages(void)
{
    deep_queue(UNEXPECTED);
}

CASES({"deep_queue_of_receives", deep_queue_of_receives, 2, "40,000 posted receives with five masks match in order"},
      {"deep_queue_of_messages", deep_queue_of_messages, 2, "40,000 unexpected messages do too"})
