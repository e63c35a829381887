/* Contiguous, iov and generic datatypes. Rank 0 receives. */
#include "typed.h"

/* This rank's end of one message. */
static struct typed *my_end(enum layout from, size_t length, enum layout to, size_t room, enum arrival arrival,
                            ucp_tag_t tag)
{
    step("%zu %s bytes into %zu %s, %s", length, layout_name[from], room, layout_name[to], arrival_name(arrival));
    return rank == 1 ? typed_patterned(from, length, tag) : typed_poisoned(to, room, tag);
}

/* Moves the message and frees this rank's end. The send succeeds whatever the receive's `outcome`. */
static void transfer(struct typed *end, size_t length, enum arrival arrival, ucp_tag_t tag, ucs_status_t outcome)
{
    if (rank == 1) {
        barrier();
        expect_ok(typed_send(end, ep_to(0), tag), "send");
    } else {
        struct op op;
        before_recv(arrival, tag);
        typed_post_recv(&op, end, tag);
        after_recv(arrival);
        expect(op_wait(&op), outcome, "receive");
        if (outcome == UCS_OK) {
            expect_info(&op.info, length, tag);
            typed_verify(end, length, tag);
        }
    }
    typed_free(end);
}

static void sweep(void (*one)(size_t, enum arrival, ucp_tag_t))
{
    start(UCP_FEATURE_TAG);
    for_each_size_and_arrival(one);
    swap_patterns(ep_to(1 - rank), MIB, 1); /* nothing that failed has harmed the connection */
    finish();
}

static void dt_generic_unexpected(void)
{
    start(UCP_FEATURE_TAG);
    for (int i = 0; i < 2 * SIZE_COUNT; i++) {
        size_t length = sizes[i / 2];
        transfer(my_end(i % 2 ? GENERIC : CONTIGUOUS, length, GENERIC, length, UNEXPECTED, i), length, UNEXPECTED, i,
                 UCS_OK);
    }
    finish();
}

static void every_pairing(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    size_t room = arrival == EXPECTED ? length : length + length / 2 + 1;
    for (enum layout from = 0; from < LAYOUTS; from++)
        for (enum layout to = 0; to < LAYOUTS; to++)
            transfer(my_end(from, length, to, room, arrival, tag), length, arrival, tag, UCS_OK);
}

static void dt_pairings(void)
{
    sweep(every_pairing);
}

static void too_little_room(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    for (enum layout layout = IOV; length > 0 && layout <= GENERIC; layout++)
        transfer(my_end(layout, length, layout, length / 2, arrival, tag), length, arrival, tag,
                 UCS_ERR_MESSAGE_TRUNCATED);
}

static void dt_truncate(void)
{
    sweep(too_little_room);
}

static void whole_elements(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    struct typed *end = my_end(GENERIC, length, GENERIC, length, arrival, tag);
    end->element = 23;
    transfer(end, length, arrival, tag, UCS_OK);
}

static void dt_generic_cuts(void)
{
    sweep(whole_elements);
}

static void short_pieces(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    for (enum layout to = 0; to < LAYOUTS; to++) {
        struct typed *end = my_end(GENERIC, length, to, length, arrival, tag);
        end->pack_limit = length / 50 + 5;
        transfer(end, length, arrival, tag, UCS_OK);
    }
}

static void dt_generic_short_pack(void)
{
    sweep(short_pieces);
}

static void unpack_fails_halfway(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    if (length == 0)
        return;
    struct typed *end = my_end(CONTIGUOUS, length, GENERIC, length, arrival, tag);
    end->unpack_limit = length / 2;
    transfer(end, length, arrival, tag, UCS_ERR_MESSAGE_TRUNCATED);
}

static void dt_generic_unpack_fails(void)
{
    sweep(unpack_fails_halfway);
}

static void dt_generic_cancel(void)
{
    start(UCP_FEATURE_TAG);
    for (int i = 0; i < SIZE_COUNT; i++) {
        step("cancelling a receive of %zu bytes", sizes[i]);
        struct op op;
        struct typed *typed = typed_poisoned(GENERIC, sizes[i], 0);
        typed_post_recv(&op, typed, i);
        op_cancel(&op);
        expect(op_wait(&op), UCS_ERR_CANCELED, "receive");
        barrier();
        swap_patterns(ep_to(1 - rank), sizes[i], i);
        typed_verify(typed, 0, i);
        typed_free(typed);
    }
    finish();
}

CASES({"dt_generic_unexpected", dt_generic_unexpected, 2, "generic unpack of unexpected messages"},
      {"dt_pairings", dt_pairings, 2, "any datatype is received as any other, gaps untouched"},
      {"dt_truncate", dt_truncate, 2, "short iov and generic receives report truncation, and finish once"},
      {"dt_generic_cuts", dt_generic_cuts, 2, "unpack sees pieces in order, cut where pack cut"},
      {"dt_generic_short_pack", dt_generic_short_pack, 2, "pack may fill far less than it is offered"},
      {"dt_generic_unpack_fails", dt_generic_unpack_fails, 2, "a failing unpack fails that receive alone"},
      {"dt_generic_cancel", dt_generic_cancel, 2, "a cancelled generic receive is started and finished once"})
