/* The tag calls of ucp_compat.h, which are on the hot paths of both MPIs. Rank 0 receives. */
#include "harness.h"

#define BYTES ucp_dt_make_contig(1)

/* These callbacks take no user data, so one operation runs at a time. */
static struct op current;

static void on_sent(void *request, ucs_status_t status)
{
    CHECK(request == current.request, "a send called back before its request was returned");
    op_complete(&current, status);
}

static void on_received(void *request, ucs_status_t status, ucp_tag_recv_info_t *info)
{
    CHECK(ucp_request_is_completed(request), "a request is not complete in its callback");
    current.info = *info;
    op_complete(&current, status);
}

static void send_nb(size_t length, ucp_tag_t tag, bool synchronous)
{
    void *buffer = patterned(length, tag);
    current = (struct op){0};
    barrier();
    ucs_status_ptr_t result =
        (synchronous ? ucp_tag_send_sync_nb : ucp_tag_send_nb)(ep_to(0), buffer, length, BYTES, tag, on_sent);
    expect_ok(op_finish(&current, result), "send");
    free(buffer);
}

static void recv_nb(size_t length, enum arrival arrival, ucp_tag_t tag, bool by_handle)
{
    void *buffer = poisoned(length);
    current = (struct op){0};
    before_recv(arrival, tag);
    ucs_status_ptr_t result = by_handle
                                  ? ucp_tag_msg_recv_nb(worker, buffer, length, BYTES,
                                                        await_probe(tag, 1, &(ucp_tag_recv_info_t){0}), on_received)
                                  : ucp_tag_recv_nb(worker, buffer, length, BYTES, tag, EXACT_TAG, on_received);
    CHECK(UCS_PTR_IS_PTR(result), "the receive returned no request");
    after_recv(arrival);
    expect_ok(op_finish(&current, result), "receive");
    expect_pattern(buffer, &current.info, length, tag);
    free(buffer);
}

static void transfer_nb(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    for (int variant = 0; variant < (arrival == UNEXPECTED ? 4 : 2); variant++)
        if (rank == 1)
            send_nb(length, tag, variant & 1);
        else
            recv_nb(length, arrival, tag, variant & 2);
}

static void deprecated_nb(void)
{
    start(UCP_FEATURE_TAG);
    for_each_size_and_arrival(transfer_nb);
    finish();
}

static void transfer_nbr(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    size_t size = private_request_size();
    char *memory = poisoned(size), *request = memory + size;
    void *buffer = rank == 1 ? patterned(length, tag) : poisoned(length);
    if (rank == 1) {
        barrier();
        ucs_status_t status = ucp_tag_send_nbr(ep_to(0), buffer, length, BYTES, tag, request);
        expect_ok(status == UCS_INPROGRESS ? own_request_wait(request, NULL) : status, "send");
    } else {
        ucp_tag_recv_info_t info;
        before_recv(arrival, tag);
        ucs_status_t status = ucp_tag_recv_nbr(worker, buffer, length, BYTES, tag, EXACT_TAG, request);
        CHECK(!UCS_STATUS_IS_ERR(status), "ucp_tag_recv_nbr: %s", ucs_status_string(status));
        after_recv(arrival);
        expect_ok(own_request_wait(request, &info), "receive");
        expect_pattern(buffer, &info, length, tag);
    }
    free(buffer);
    free(memory);
}

static void deprecated_nbr(void)
{
    start(UCP_FEATURE_TAG);
    for_each_size_and_arrival(transfer_nbr);
    finish();
}

static void deprecated_request_alloc(void)
{
    start(UCP_FEATURE_TAG);
    CHECK(ucp_request_alloc(worker) == NULL, "UCX documents that this always gives NULL");
    finish();
}

CASES({"deprecated_request_alloc", deprecated_request_alloc, 1, "ucp_request_alloc gives no request", NO_PEERS},
      {"deprecated_nb", deprecated_nb, 2, "the _nb sends and receives, synchronous and probed too"},
      {"deprecated_nbr", deprecated_nbr, 2, "the _nbr send and receive, on the caller's requests"})
