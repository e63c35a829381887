/* Posting operations, waiting for them and checking what they moved. */
#include "harness.h"

void op_complete(struct op *op, ucs_status_t status)
{
    CHECK(is_case_thread, "a callback ran on a thread of the library's");
    op->status = status;
    CHECK(op->completions++ == 0, "an operation completed twice");
}

static void on_sent(void *request, ucs_status_t status, void *op)
{
    expect(ucp_request_check_status(request), status, "a request, in its callback,");
    op_complete(op, status);
}

static void on_tag(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *op)
{
    expect(ucp_request_check_status(request), status, "a request, in its callback,");
    CHECK(info, "a receive's callback got no tag information");
    if (status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED)
        ((struct op *)op)->info = *info;
    op_complete(op, status);
}

static void on_length(void *request, ucs_status_t status, size_t length, void *op)
{
    (void)request;
    ((struct op *)op)->info.length = length;
    op_complete(op, status);
}

ucp_request_param_t send_param(struct op *op)
{
    *op = (struct op){.status = UCS_INPROGRESS};
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_sent,
        .user_data = op,
    };
}

ucp_request_param_t tag_recv_param(struct op *op)
{
    ucp_request_param_t param = send_param(op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
    param.cb.recv = on_tag;
    param.recv_info.tag_info = &op->info;
    return param;
}

ucp_request_param_t length_recv_param(struct op *op)
{
    ucp_request_param_t param = send_param(op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_RECV_INFO;
    param.cb.recv_stream = on_length; /* cb.recv_am has the same signature */
    param.recv_info.length = &op->info.length;
    return param;
}

void op_started(struct op *op, ucs_status_ptr_t result)
{
    if (UCS_PTR_IS_PTR(result))
        op->request = result;
    else
        op_complete(op, UCS_PTR_STATUS(result));
}

bool op_done(struct op *op)
{
    return op->completions > 0;
}

bool op_done_by(struct op *op, double deadline)
{
    while (!op_done(op) && now() < deadline)
        progress();
    return op_done(op);
}

ucs_status_t op_wait(struct op *op)
{
    while (!op_done(op))
        progress();
    if (op->request)
        ucp_request_free(op->request);
    op->request = NULL;
    return op->status;
}

ucs_status_t op_finish(struct op *op, ucs_status_ptr_t result)
{
    op_started(op, result);
    return op_wait(op);
}

void op_cancel(struct op *op)
{
    if (op->request)
        ucp_request_cancel(worker, op->request);
}

ucs_status_t request_wait(ucs_status_ptr_t result)
{
    if (!UCS_PTR_IS_PTR(result))
        return UCS_PTR_STATUS(result);
    ucs_status_t status = own_request_wait(result, NULL);
    ucp_request_free(result);
    return status;
}

size_t private_request_size(void)
{
    ucp_context_attr_t attr = {.field_mask = UCP_ATTR_FIELD_REQUEST_SIZE};
    expect_ok(ucp_context_query(context, &attr), "ucp_context_query");
    return attr.request_size;
}

ucs_status_t own_request_wait(void *request, ucp_tag_recv_info_t *info)
{
    ucs_status_t status;
    while ((status = info ? ucp_request_test(request, info) : ucp_request_check_status(request)) == UCS_INPROGRESS)
        progress();
    return status;
}

void post_send(struct op *op, ucp_ep_h ep, const void *buffer, size_t length, ucp_tag_t tag)
{
    ucp_request_param_t param = send_param(op);
    op_started(op, ucp_tag_send_nbx(ep, buffer, length, tag, &param));
}

void post_sync_send(struct op *op, ucp_ep_h ep, const void *buffer, size_t length, ucp_tag_t tag)
{
    ucp_request_param_t param = send_param(op);
    op_started(op, ucp_tag_send_sync_nbx(ep, buffer, length, tag, &param));
}

void post_recv(struct op *op, void *buffer, size_t length, ucp_tag_t tag, ucp_tag_t mask)
{
    ucp_request_param_t param = tag_recv_param(op);
    op_started(op, ucp_tag_recv_nbx(worker, buffer, length, tag, mask, &param));
}

ucp_tag_message_h await_probe(ucp_tag_t tag, int remove, ucp_tag_recv_info_t *info)
{
    ucp_tag_message_h message;
    while (!(message = ucp_tag_probe_nb(worker, tag, EXACT_TAG, remove, info)))
        progress();
    return message;
}

void before_recv(enum arrival arrival, ucp_tag_t tag)
{
    if (arrival == UNEXPECTED) {
        barrier();
        await_probe(tag, 0, &(ucp_tag_recv_info_t){0});
    }
}

void after_recv(enum arrival arrival)
{
    if (arrival == EXPECTED)
        barrier();
}

const char *arrival_name(enum arrival arrival)
{
    return arrival == EXPECTED ? "expected" : "unexpected";
}

void for_each_size_and_arrival(void (*transfer)(size_t length, enum arrival arrival, ucp_tag_t tag))
{
    static ucp_tag_t tag = 0x7000;
    for (int i = 0; i < SIZE_COUNT; i++)
        for (enum arrival arrival = UNEXPECTED; arrival <= EXPECTED; arrival++) {
            step("%zu bytes, %s", sizes[i], arrival_name(arrival));
            transfer(sizes[i], arrival, tag++);
        }
}

void expect_info(const ucp_tag_recv_info_t *info, size_t length, ucp_tag_t tag)
{
    CHECK(info->length == length && info->sender_tag == tag, "received length %zu tag %#lx, not %zu and %#lx",
          info->length, info->sender_tag, length, tag);
}

void expect_pattern(const void *buffer, const ucp_tag_recv_info_t *info, size_t length, ucp_tag_t tag)
{
    expect_info(info, length, tag);
    verify(buffer, length, tag);
}

void send_pattern(ucp_ep_h ep, size_t length, ucp_tag_t tag)
{
    void *buffer = patterned(length, tag);
    struct op op;
    post_send(&op, ep, buffer, length, tag);
    expect_ok(op_wait(&op), "send");
    free(buffer);
}

void recv_pattern(size_t length, ucp_tag_t tag)
{
    void *buffer = poisoned(length);
    struct op op;
    post_recv(&op, buffer, length, tag, EXACT_TAG);
    expect_ok(op_wait(&op), "receive");
    expect_pattern(buffer, &op.info, length, tag);
    free(buffer);
}

void swap_patterns(ucp_ep_h ep, size_t length, ucp_tag_t tag)
{
    void *buffer = patterned(length, tag);
    struct op op;
    post_send(&op, ep, buffer, length, tag);
    if (op_done(&op))
        expect_ok(op.status, "send");
    recv_pattern(length, tag);
    expect_ok(op_wait(&op), "send");
    free(buffer);
}

void swap_all_sizes(ucp_ep_h ep)
{
    for (int i = 0; i < SIZE_COUNT; i++) {
        step("exchanging %zu bytes", sizes[i]);
        swap_patterns(ep, sizes[i], 0x5000 + i);
    }
}
