/* Active messages. Rank 0 receives. */
#include "harness.h"

enum { AM_ID = 5, AM_MODES = 3, AM_MESSAGES = AM_MODES * SIZE_COUNT };
static const uint32_t am_mode_flags[AM_MODES] = {0, UCP_AM_SEND_FLAG_EAGER, UCP_AM_SEND_FLAG_RNDV};

static struct delivery {
    bool seen;
    void *kept; /* data or a rendezvous descriptor that outlives the callback */
    bool rendezvous;
} deliveries[AM_MESSAGES];

static ucs_status_t on_message(void *arg, const void *header, size_t header_length, void *data, size_t length,
                               const ucp_am_recv_param_t *param)
{
    (void)arg;
    unsigned index;
    CHECK(header_length == sizeof index, "header of %zu bytes", header_length);
    memcpy(&index, header, sizeof index);
    CHECK(index < AM_MESSAGES && !deliveries[index].seen, "bad or repeated header %u", index);
    CHECK(length == sizes[index / AM_MODES], "message %u has %zu bytes", index, length);
    CHECK((param->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP) && param->reply_ep, "no reply ep");

    bool rendezvous = param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV;
    uint32_t forbidden = rendezvous ? UCP_AM_SEND_FLAG_EAGER : UCP_AM_SEND_FLAG_RNDV;
    CHECK(length == 0 || am_mode_flags[index % AM_MODES] != forbidden, "protocol flag ignored");
    if (!rendezvous)
        verify(data, length, index);

    bool keep = rendezvous || (length > 0 && (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_DATA));
    deliveries[index] = (struct delivery){true, keep ? data : NULL, rendezvous};
    return keep ? UCS_INPROGRESS : UCS_OK;
}

static void collect_message(unsigned index)
{
    struct delivery *delivery = &deliveries[index];
    size_t length = sizes[index / AM_MODES];
    step("collecting message %u of %zu bytes", index, length);
    while (!delivery->seen)
        progress();
    if (delivery->rendezvous) {
        struct op op;
        void *buffer = poisoned(length);
        ucp_request_param_t param = length_recv_param(&op);
        expect_ok(op_finish(&op, ucp_am_recv_data_nbx(worker, delivery->kept, buffer, length, &param)),
                  "ucp_am_recv_data_nbx");
        verify(buffer, length, index);
        free(buffer);
    } else if (delivery->kept) {
        verify(delivery->kept, length, index);
        ucp_am_data_release(worker, delivery->kept);
    }
}

static void am_rendezvous(void)
{
    start(UCP_FEATURE_AM);
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
        .id = AM_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message,
    };
    expect_ok(ucp_worker_set_am_recv_handler(worker, &handler), "setting the handler");
    barrier();

    if (rank == 0) {
        for (int i = AM_MESSAGES - 1; i >= 0; i--)
            collect_message(i);
    } else {
        struct op ops[AM_MESSAGES];
        unsigned headers[AM_MESSAGES];
        step("sending");
        for (unsigned i = 0; i < AM_MESSAGES; i++) {
            size_t length = sizes[i / AM_MODES];
            ucp_request_param_t param = send_param(&ops[i]);
            param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
            param.flags = UCP_AM_SEND_FLAG_REPLY | am_mode_flags[i % AM_MODES];
            headers[i] = i;
            op_started(&ops[i], ucp_am_send_nbx(ep_to(0), AM_ID, &headers[i], sizeof headers[i], patterned(length, i),
                                                length, &param));
        }
        for (int i = 0; i < AM_MESSAGES; i++)
            expect_ok(op_wait(&ops[i]), "send");
    }
    finish();
}

CASES({"am_rendezvous", am_rendezvous, 2, "eager and rendezvous active messages, collected late"})
