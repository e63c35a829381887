/* Tag matching. Rank 0 receives. */
#include "harness.h"

/* ---- Order ---- */

enum { ORDER_MESSAGES = 96, ORDER_SENDERS = 2, SENDER_SHIFT = 32 };

static size_t order_length(int sender, int index)
{
    return sizes[(index * 7 + sender) % SIZE_COUNT]; /* large and small alternate */
}

static ucp_tag_t order_tag(int sender, int index)
{
    return (ucp_tag_t)sender << SENDER_SHIFT | index;
}

static void send_in_order(void)
{
    struct op ops[ORDER_MESSAGES];
    void *buffers[ORDER_MESSAGES];
    for (int i = 0; i < ORDER_MESSAGES; i++) {
        buffers[i] = patterned(order_length(rank, i), order_tag(rank, i));
        post_send(&ops[i], ep_to(0), buffers[i], order_length(rank, i), order_tag(rank, i));
    }
    for (int i = 0; i < ORDER_MESSAGES; i++) {
        expect_ok(op_wait(&ops[i]), "send");
        free(buffers[i]);
    }
}

/* Each group of four receives asks for sender 1, sender 2, anyone, anyone.
 * The tail is all wildcards, so any legal matching leaves no receive starved. */
static void receive_in_order(bool posted_first)
{
    enum { TOTAL = ORDER_SENDERS * ORDER_MESSAGES };
    struct op ops[TOTAL];
    char *buffers = map_pages(TOTAL * MAX_SIZE);

    if (!posted_first) {
        barrier();
        progress_for(0.2);
    }
    for (int i = 0; i < TOTAL; i++) {
        int sender = i < ORDER_MESSAGES && i % 4 < 2 ? i % 4 + 1 : 0;
        post_recv(&ops[i], buffers + i * MAX_SIZE, MAX_SIZE, order_tag(sender, 0),
                  sender ? EXACT_TAG << SENDER_SHIFT : 0);
    }
    if (posted_first)
        barrier();

    int next[ORDER_SENDERS + 1] = {0};
    for (int i = 0; i < TOTAL; i++) {
        expect_ok(op_wait(&ops[i]), "receive");
        ucp_tag_t tag = ops[i].info.sender_tag;
        int sender = tag >> SENDER_SHIFT;
        CHECK(sender >= 1 && sender <= ORDER_SENDERS, "unknown tag %#lx", tag);
        CHECK(i >= ORDER_MESSAGES || i % 4 >= 2 || sender == i % 4 + 1, "the mask was ignored");
        CHECK(tag == order_tag(sender, next[sender]), "receive %d got message %u, not %d", i, (unsigned)tag,
              next[sender]);
        CHECK(ops[i].info.length == order_length(sender, next[sender]++), "wrong length");
        verify(buffers + i * MAX_SIZE, ops[i].info.length, tag);
    }
    munmap(buffers, TOTAL * MAX_SIZE);
}

static void tag_order(void)
{
    start(UCP_FEATURE_TAG);
    for (int posted_first = 0; posted_first < 2; posted_first++) {
        step("%s messages", posted_first ? "expected" : "unexpected");
        if (rank == 0) {
            receive_in_order(posted_first);
        } else {
            barrier();
            send_in_order();
        }
    }
    finish();
}

/* ---- Truncation ---- */

static void truncate_into(size_t room, size_t length, enum arrival arrival, bool as_request)
{
    step("%zu bytes into %zu, %s", length, room, arrival_name(arrival));
    if (rank == 1) {
        barrier();
        send_pattern(ep_to(0), length, 1);
        send_pattern(ep_to(0), length, 2);
        return;
    }

    char *buffer = poisoned(length);
    struct op op;
    before_recv(arrival, 1);
    ucp_request_param_t param = tag_recv_param(&op);
    param.op_attr_mask |= as_request ? UCP_OP_ATTR_FLAG_NO_IMM_CMPL : 0;
    op_started(&op, ucp_tag_recv_nbx(worker, buffer, room, 1, EXACT_TAG, &param));
    after_recv(arrival);
    expect(op_wait(&op), UCS_ERR_MESSAGE_TRUNCATED, "receive");
    if (as_request) /* an error pointer need not come with a tag and a length */
        expect_info(&op.info, length, 1);
    recv_pattern(length, 2);
    CHECK(untouched(buffer + room, length - room), "bytes past the buffer were written");
    free(buffer);
}

static void tag_truncate(void)
{
    start(UCP_FEATURE_TAG);
    for (int i = 1; i < SIZE_COUNT; i++)
        for (int variant = 0; variant < 4; variant++) {
            const size_t rooms[] = {sizes[i] - 1, sizes[i] / 2, 0};
            for (size_t j = 0; j < COUNT(rooms); j++)
                truncate_into(rooms[j], sizes[i], variant & 1 ? EXPECTED : UNEXPECTED, variant & 2);
        }
    finish();
}

/* ---- Synchronous sends ---- */

static void sync_transfer(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    struct op op;
    void *buffer = rank == 1 ? patterned(length, tag) : poisoned(length);
    if (rank == 0) {
        before_recv(arrival, tag);
        if (arrival == UNEXPECTED) {
            barrier(); /* the message is here, and has been probed */
            barrier();
        }
        post_recv(&op, buffer, length, tag, EXACT_TAG);
        after_recv(arrival);
        expect_ok(op_wait(&op), "receive");
        expect_pattern(buffer, &op.info, length, tag);
    } else {
        barrier();
        post_sync_send(&op, ep_to(0), buffer, length, tag);
        if (arrival == UNEXPECTED) {
            barrier();
            CHECK(!op_done_by(&op, now() + 0.02), "the send completed before any receive was posted");
            barrier();
        }
        expect_ok(op_wait(&op), "send");
    }
    free(buffer);
}

static void tag_sync(void)
{
    start(UCP_FEATURE_TAG);
    for_each_size_and_arrival(sync_transfer);
    finish();
}

/* ---- Cancellation ---- */

/* Whichever of the cancel and the message wins, it is delivered exactly once. */
static bool cancel_racing_receive(size_t length, ucp_tag_t tag, int progress_calls)
{
    struct op op;
    void *buffer = poisoned(length);
    post_recv(&op, buffer, length, tag, EXACT_TAG);
    barrier();
    while (progress_calls--)
        progress();
    op_cancel(&op);

    bool cancelled = op_wait(&op) == UCS_ERR_CANCELED;
    if (cancelled) {
        recv_pattern(length, tag);
        CHECK(untouched(buffer, length), "a cancelled receive was written to");
    } else {
        expect_ok(op.status, "receive");
        verify(buffer, length, tag);
    }
    free(buffer);
    return cancelled;
}

static void tag_cancel_recv(void)
{
    enum { RACES = 240 };
    start(UCP_FEATURE_TAG);
    if (rank == 0) {
        step("cancelling receives that nothing matches");
        for (int wildcard = 0; wildcard < 2; wildcard++) {
            struct op op;
            char byte;
            post_recv(&op, &byte, 1, 0, wildcard ? 0 : EXACT_TAG);
            op_cancel(&op);
            expect(op_wait(&op), UCS_ERR_CANCELED, "receive");
        }
    }

    int cancelled = 0;
    for (int i = 0; i < RACES; i++) {
        size_t length = sizes[i % SIZE_COUNT];
        step("cancel racing with %zu bytes", length);
        if (rank == 0) {
            cancelled += cancel_racing_receive(length, i, i / SIZE_COUNT * 10);
        } else {
            barrier();
            send_pattern(ep_to(0), length, i);
        }
    }
    if (rank == 0)
        note("the cancel won %d of %d races", cancelled, RACES);
    finish();
}

/* The header promises that a cancelled request, send or receive, ends up
 * completed or cancelled "regardless of the status of the target endpoint". */
/* ---- Probing ---- */

static void probe_then_receive_backwards(void)
{
    ucp_tag_message_h messages[SIZE_COUNT];
    ucp_tag_recv_info_t info;
    for (int i = 0; i < SIZE_COUNT; i++) {
        step("probing for %zu bytes", sizes[i]);
        await_probe(7, 0, &info);
        CHECK(info.length == sizes[i] && info.sender_tag == 7, "peek saw %zu bytes", info.length);
        messages[i] = ucp_tag_probe_nb(worker, 0, 0, 1, &info);
        CHECK(messages[i] && info.length == sizes[i], "the peeked message was not removable");
    }
    CHECK(!ucp_tag_probe_nb(worker, 0, 0, 0, &info), "a removed message still matches");

    for (int i = SIZE_COUNT - 1; i >= 0; i--) {
        step("receiving the probed %zu bytes", sizes[i]);
        struct op op;
        void *buffer = poisoned(sizes[i]);
        ucp_request_param_t param = tag_recv_param(&op);
        expect_ok(op_finish(&op, ucp_tag_msg_recv_nbx(worker, buffer, sizes[i], messages[i], &param)),
                  "ucp_tag_msg_recv_nbx");
        verify(buffer, sizes[i], i);
        free(buffer);
    }
}

static void tag_probe(void)
{
    start(UCP_FEATURE_TAG);
    if (rank == 0) {
        probe_then_receive_backwards();
    } else {
        struct op ops[SIZE_COUNT];
        for (int i = 0; i < SIZE_COUNT; i++)
            post_send(&ops[i], ep_to(0), patterned(sizes[i], i), sizes[i], 7);
        for (int i = 0; i < SIZE_COUNT; i++)
            expect_ok(op_wait(&ops[i]), "send");
    }
    finish();
}

CASES({"tag_order", tag_order, 3, "each sender's order holds across sizes and wildcards"},
      {"tag_truncate", tag_truncate, 2, "short receives report truncation and overrun nothing"},
      {"tag_cancel_recv", tag_cancel_recv, 2, "a cancelled receive neither loses nor takes data"},
      {"tag_probe", tag_probe, 2, "probe, remove, then receive the handles in any order"},
      {"tag_sync", tag_sync, 2, "a synchronous send of any size waits for its match"})
