/* What a process hears first when several things have happened since its last progress call. */
#include "harness.h"

enum { REQUEST, REPLY };

static struct op sent;
static void *offered;
static bool replied;

static ucs_status_t on_message(void *arg, const void *header, size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    (void)arg, (void)header, (void)header_length, (void)length, (void)param;
    if (rank == 0) {
        offered = data;
        return UCS_INPROGRESS;
    }
    CHECK(op_done(&sent), "the reply's handler ran before the request's send had completed");
    replied = true;
    return UCS_OK;
}

/* MPICH reuses the state of a send for the reply to it. */
static void am_completes_before_reply(void)
{
    const size_t length = 64 * KIB;
    start(UCP_FEATURE_AM | UCP_FEATURE_TAG);
    ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
                                      .id = rank == 0 ? REQUEST : REPLY,
                                      .cb = on_message};
    expect_ok(ucp_worker_set_am_recv_handler(worker, &handler), "setting the handler");
    swap_patterns(ep_to(1 - rank), 8, 1);
    barrier_without_progress();

    void *buffer = poisoned(length);
    ucp_request_param_t param = rank == 0 ? length_recv_param(&sent) : send_param(&sent);
    if (rank == 0) {
        while (!offered)
            progress();
        expect_ok(op_finish(&sent, ucp_am_recv_data_nbx(worker, offered, buffer, length, &param)), "the fetch");
        expect_ok(request_wait(ucp_am_send_nbx(ep_to(1), REPLY, NULL, 0, NULL, 0, &(ucp_request_param_t){0})),
                  "the reply");
        barrier_without_progress();
    } else {
        param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
        param.flags = UCP_AM_SEND_FLAG_RNDV;
        op_started(&sent, ucp_am_send_nbx(ep_to(0), REQUEST, NULL, 0, buffer, length, &param));
        barrier_without_progress();
        while (!replied)
            progress();
        expect_ok(op_wait(&sent), "the request");
    }
    finish();
}

CASES({"am_completes_before_reply", am_completes_before_reply, 2, "a send completes before its reply's handler runs"})
