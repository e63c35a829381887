/* Streams. Rank 0 receives. */
#include "typed.h"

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

static void stream_datatypes(void)
{
    start(UCP_FEATURE_STREAM);
    for (int i = 1; i < SIZE_COUNT; i++)
        for (int pairing = 0; pairing < LAYOUTS * LAYOUTS; pairing++) {
            enum layout from = pairing / LAYOUTS, to = pairing % LAYOUTS;
            step("%zu bytes from %s to %s", sizes[i], layout_name[from], layout_name[to]);
            struct op op;
            struct typed *data = rank ? typed_patterned(from, sizes[i], i) : typed_poisoned(to, sizes[i], i);
            ucp_request_param_t param = with_datatype(rank ? send_param(&op) : length_recv_param(&op), data);
            if (rank == 1) {
                op_started(&op, ucp_stream_send_nbx(ep_to(0), data->buffer, data->count, &param));
            } else {
                param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
                param.flags = UCP_STREAM_RECV_FLAG_WAITALL;
                op_started(&op, ucp_stream_recv_nbx(ep_to(1), data->buffer, data->count, &op.info.length, &param));
            }
            expect_ok(op_wait(&op), "transfer");
            typed_verify(data, sizes[i], i);
            typed_free(data);
        }
    finish();
}

/* Rank 0 posts a receive of up to four 8-byte elements, which only the second of two pieces may complete. */
static void receive_two_pieces(size_t first, size_t second, unsigned flags)
{
    char *bytes = rank ? patterned(32, 1) : poisoned(32);
    start(UCP_FEATURE_STREAM);
    ucp_ep_h ep = ep_to(1 - rank);
    if (rank == 1) {
        barrier();
        expect_ok(request_wait(ucp_stream_send_nb(ep, bytes, first, ucp_dt_make_contig(1), NULL, 0)), "send");
        expect_ok(flush_ep(ep), "flush");
        barrier();
        barrier();
        expect_ok(request_wait(ucp_stream_send_nb(ep, bytes + first, second, ucp_dt_make_contig(1), NULL, 0)), "send");
    } else {
        size_t length;
        ucs_status_t status;
        void *request = ucp_stream_recv_nb(ep, bytes, 4, ucp_dt_make_contig(8), NULL, &length, flags);
        CHECK(UCS_PTR_IS_PTR(request), "a receive on an empty stream gave no request");
        barrier();
        barrier();
        progress_for(0.02);
        expect(ucp_stream_recv_request_test(request, &length), UCS_INPROGRESS, "the first piece");
        barrier();
        while ((status = ucp_stream_recv_request_test(request, &length)) == UCS_INPROGRESS)
            progress();
        expect_ok(status, "receive");
        CHECK(length == first + second, "got %zu bytes", length);
        verify(bytes, length, 1);
        ucp_request_free(request);
    }
    finish();
}

static void stream_whole_elements(void)
{
    receive_two_pieces(5, 11, 0);
}

static void stream_waitall(void)
{
    receive_two_pieces(16, 16, UCP_STREAM_RECV_FLAG_WAITALL);
}

static void stream_before_endpoint(void)
{
    start(UCP_FEATURE_STREAM | UCP_FEATURE_TAG);
    if (rank == 1) {
        stream_send_pattern(ep_to(0), 20001, 1);
        send_pattern(ep_to(0), 8, 2);
    } else {
        recv_pattern(8, 2);
        stream_recv_pattern(ep_to(1), 20001, 1);
    }
    finish();
}

/* Rank 2 sends, and rank 1 does not. */
static void stream_poll(void)
{
    ucp_stream_poll_ep_t ready[2];
    start(UCP_FEATURE_STREAM);
    if (rank == 0) {
        for (int peer = 1; peer < ranks; peer++) {
            ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_USER_DATA, .user_data = &address_of[peer]};
            expect_ok(request_wait(ucp_ep_modify_nb(ep_to(peer), &params)), "setting the user data");
        }
        CHECK(ucp_stream_worker_poll(worker, ready, 2, 0) == 0, "an empty stream was listed");
    }
    barrier();
    if (rank == 2)
        stream_send_pattern(ep_to(0), 8, 1);
    if (rank == 0) {
        ssize_t count;
        while ((count = ucp_stream_worker_poll(worker, ready, 2, 0)) == 0)
            progress();
        CHECK(count == 1 && ready[0].ep == ep_to(2) && ready[0].user_data == &address_of[2], "the list is wrong");
        stream_recv_pattern(ready[0].ep, 8, 1);
        CHECK(ucp_stream_worker_poll(worker, ready, 2, 0) == 0, "a drained stream was listed");
    }
    finish();
}

static void stream_cancel(void)
{
    start(UCP_FEATURE_STREAM);
    ucp_ep_h ep = ep_to(1 - rank);
    if (rank == 0) {
        struct op op;
        post_stream_recv(&op, ep, poisoned(100), 100);
        op_cancel(&op);
        expect(op_wait(&op), UCS_ERR_CANCELED, "the receive");
    }
    barrier();
    if (rank == 0)
        stream_recv_pattern(ep, 100, 1);
    else
        stream_send_pattern(ep, 100, 1);
    finish();
}

enum { PAUSED_LENGTH = 64 * MIB };

/* Returns an endpoint on which rank 1's send has stalled. */
static ucp_ep_h stall_a_stream(struct op *send)
{
    setenv("UCX_UNEXPECTED_BUDGET", "16k", 1);
    start(UCP_FEATURE_STREAM | UCP_FEATURE_TAG);
    ucp_ep_h ep = open_ep(1 - rank, UCP_ERR_HANDLING_MODE_PEER);
    if (rank == 1) {
        post_stream_send(send, ep, patterned(PAUSED_LENGTH, 1), PAUSED_LENGTH);
        CHECK(!op_done_by(send, now() + 0.3), "the receiver took the whole stream, far past its budget");
    }
    barrier();
    return ep;
}

static void stream_paused(void)
{
    struct op send;
    ucp_ep_h stalled = stall_a_stream(&send), other = ep_to(1 - rank);
    step("using other endpoints to the same peer");
    stream_send_pattern(other, 100, rank);
    stream_recv_pattern(other, 100, 1 - rank);
    expect_ok(close_ep(open_ep(1 - rank, UCP_ERR_HANDLING_MODE_PEER), 0), "closing a third endpoint");
    swap_all_sizes(other);
    barrier();
    step("resuming");
    if (rank == 1)
        expect_ok(op_wait(&send), "send");
    else
        stream_recv_pattern(stalled, PAUSED_LENGTH, 1);
    finish();
}

static void stream_paused_then_forced(void)
{
    struct op send, flush;
    ucp_ep_h stalled = stall_a_stream(&send);
    if (rank == 1) {
        ucp_request_param_t param = send_param(&flush);
        op_started(&flush, ucp_ep_flush_nbx(stalled, &param));
        expect_ok(close_ep(stalled, UCP_EP_CLOSE_FLAG_FORCE), "a forced close");
        expect(op_wait(&send), UCS_ERR_CANCELED, "the send");
        expect(op_wait(&flush), UCS_ERR_CANCELED, "the flush behind it");
    }
    finish();
}

static void stream_paused_then_abandoned(void)
{
    struct op send;
    ucp_ep_h stalled = stall_a_stream(&send);
    if (rank == 1)
        kill_rank(1);
    while (!board->rank[1].gone)
        usleep(1000);
    /* This resumes the stream, which is how the worker may first learn of the death. */
    close_ep(stalled, 0);
    close_worker();
}

CASES({"stream_paused_then_forced", stream_paused_then_forced, 2,
       "a forced close cancels a stalled send and its flush"},
      {"stream_paused_then_abandoned", stream_paused_then_abandoned, 2,
       "a paused stream can be closed after its sender died"},
      {"stream_cancel", stream_cancel, 2, "a cancelled stream receive takes no bytes"},
      {"stream_bytes", stream_bytes, 2, "a stream cut differently on each side stays intact"},
      {"stream_datatypes", stream_datatypes, 2, "each datatype streams into each other"},
      {"stream_whole_elements", stream_whole_elements, 2, "a receive ends between elements only"},
      {"stream_waitall", stream_waitall, 2, "WAITALL waits for a full buffer"},
      {"stream_before_endpoint", stream_before_endpoint, 2, "data waits for the receiver's endpoint"},
      {"stream_poll", stream_poll, 3, "polling lists just the endpoints that have data"},
      {"stream_paused", stream_paused, 2, "an unread stream pauses at the budget, and holds up nothing else"})
