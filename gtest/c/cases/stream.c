/* Streams. Rank 0 receives. */
#include "harness.h"

static size_t random_piece(uint64_t *seed, size_t left)
{
    size_t piece = 1 + next_random(seed) % (MIB >> next_random(seed) % 20);
    return piece < left ? piece : left;
}

/* Takes bytes in one of the three ways that the API offers. */
static size_t stream_take(char *to, size_t left, uint64_t *seed)
{
    int way = next_random(seed) % 3;
    if (way == 0) {
        size_t length;
        void *data = ucp_stream_recv_data_nb(ep_to(1), &length);
        CHECK(!UCS_PTR_IS_ERR(data), "ucp_stream_recv_data_nb failed");
        if (!data)
            return 0;
        CHECK(length <= left, "more bytes arrived than were sent");
        memcpy(to, data, length);
        ucp_stream_data_release(ep_to(1), data);
        return length;
    }

    struct op op;
    size_t room = random_piece(seed, left);
    ucp_request_param_t param = length_recv_param(&op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = way == 1 ? UCP_STREAM_RECV_FLAG_WAITALL : 0;
    expect_ok(op_finish(&op, ucp_stream_recv_nbx(ep_to(1), to, room, &op.info.length, &param)), "stream receive");
    size_t length = op.info.length;
    CHECK(way == 1 ? length == room : length > 0 && length <= room, "got %zu of %zu", length, room);
    return length;
}

static void stream_bytes(void)
{
    const size_t total = 64 * MIB;
    start(UCP_FEATURE_STREAM);
    ucp_ep_h ep = ep_to(1 - rank);
    char *bytes = rank == 1 ? patterned(total, 1) : poisoned(total);
    uint64_t seed = rank;
    barrier();
    for (size_t at = 0; at < total;) {
        step("at byte %zu", at);
        if (rank == 0) {
            at += stream_take(bytes + at, total - at, &seed);
        } else {
            struct op op;
            size_t piece = random_piece(&seed, total - at);
            ucp_request_param_t param = send_param(&op);
            expect_ok(op_finish(&op, ucp_stream_send_nbx(ep, bytes + at, piece, &param)), "send");
            at += piece;
        }
    }
    verify(bytes, total, 1);
    finish();
}

CASES({"stream_bytes", stream_bytes, 2, "a stream cut differently on each side stays intact"})
