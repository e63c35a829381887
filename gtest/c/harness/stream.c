/* Checked transfers on a stream. */
#include "harness.h"

void post_stream_send(struct op *op, ucp_ep_h ep, const void *buffer, size_t length)
{
    ucp_request_param_t param = send_param(op);
    op_started(op, ucp_stream_send_nbx(ep, buffer, length, &param));
}

void post_stream_recv(struct op *op, ucp_ep_h ep, void *buffer, size_t length)
{
    ucp_request_param_t param = length_recv_param(op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_STREAM_RECV_FLAG_WAITALL;
    op_started(op, ucp_stream_recv_nbx(ep, buffer, length, &op->info.length, &param));
}

void stream_send_pattern(ucp_ep_h ep, size_t length, uint64_t seed)
{
    struct op op;
    void *buffer = patterned(length, seed);
    post_stream_send(&op, ep, buffer, length);
    expect_ok(op_wait(&op), "stream send");
    free(buffer);
}

void stream_recv_pattern(ucp_ep_h ep, size_t length, uint64_t seed)
{
    struct op op;
    void *buffer = poisoned(length);
    post_stream_recv(&op, ep, buffer, length);
    expect_ok(op_wait(&op), "stream receive");
    CHECK(op.info.length == length, "got %zu bytes of %zu", op.info.length, length);
    verify(buffer, length, seed);
    free(buffer);
}
