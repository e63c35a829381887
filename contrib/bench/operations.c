/* The C counterpart of the `shm` group in perftest/benches/operations.rs: one thread plays both sides of each
 * operation, so the figure is the library's work alone. Prints nanoseconds an operation. */
#include "pair.h"
#include <ucp/api/ucp.h>

#define OK(call) CHECK((call) == UCS_OK)

enum { TAG = 7, ROUNDS = 200000, BATCHES = 11 };

static ucp_worker_h sender, receiver;
static ucp_ep_h ep, partner;
static ucp_rkey_h rkey;
static ucp_request_param_t plain;
static uint64_t data = 1, room, remote, arrived;

static void finish(ucp_worker_h worker, ucs_status_ptr_t request)
{
    if (!request)
        return;
    CHECK(!UCS_PTR_IS_ERR(request));
    ucs_status_t status;
    while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
        ucp_worker_progress(worker);
    OK(status);
    ucp_request_free(request);
}

static ucs_status_t on_message(void *arg, const void *header, size_t header_length, void *payload, size_t length,
                               const ucp_am_recv_param_t *param)
{
    arrived++;
    return UCS_OK;
}

static void tag(void)
{
    finish(sender, ucp_tag_send_nbx(ep, &data, 8, TAG, &plain));
    finish(receiver, ucp_tag_recv_nbx(receiver, &room, 8, TAG, (ucp_tag_t)-1, &plain));
}

static void am(void)
{
    uint64_t before = arrived;
    finish(sender, ucp_am_send_nbx(ep, 0, NULL, 0, &data, 8, &plain));
    while (arrived == before)
        ucp_worker_progress(receiver);
}

static void stream(void)
{
    size_t length;
    finish(sender, ucp_stream_send_nbx(ep, &data, 8, &plain));
    finish(receiver, ucp_stream_recv_nbx(partner, &room, 8, &length, &plain));
}

static void put(void)
{
    finish(sender, ucp_put_nbx(ep, &data, 8, remote, rkey, &plain));
}

static void get(void)
{
    finish(sender, ucp_get_nbx(ep, &room, 8, remote, rkey, &plain));
}

static void fadd(void)
{
    static const ucp_request_param_t fetch = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
        .datatype = ucp_dt_make_contig(8),
        .reply_buffer = &room,
    };
    finish(sender, ucp_atomic_op_nbx(ep, UCP_ATOMIC_OP_ADD, &data, 1, remote, rkey, &fetch));
}

static void flush(void)
{
    finish(sender, ucp_ep_flush_nbx(ep, &plain));
}

static ucp_ep_h connect_to(ucp_worker_h from, ucp_worker_h to)
{
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    OK(ucp_worker_query(to, &attr));
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = attr.address};
    ucp_ep_h made;
    OK(ucp_ep_create(from, &params, &made));
    return made;
}

static void set_up(void)
{
    ucp_context_h context;
    ucp_params_t features = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_STREAM | UCP_FEATURE_RMA | UCP_FEATURE_AMO64,
    };
    setenv("UCX_TLS", "sm,self", 1);
    OK(ucp_init(&features, NULL, &context));
    OK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &sender));
    OK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &receiver));
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .cb = on_message,
    };
    OK(ucp_worker_set_am_recv_handler(receiver, &handler));
    ep = connect_to(sender, receiver), partner = connect_to(receiver, sender);

    ucp_mem_map_params_t map = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .length = 4096,
        .flags = UCP_MEM_MAP_ALLOCATE,
    };
    ucp_mem_attr_t mapped = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    ucp_mem_h memory;
    void *key;
    size_t key_size;
    OK(ucp_mem_map(context, &map, &memory));
    OK(ucp_mem_query(memory, &mapped));
    OK(ucp_rkey_pack(context, memory, &key, &key_size));
    OK(ucp_ep_rkey_unpack(ep, key, &rkey));
    remote = (uintptr_t)mapped.address;
}

static inline __attribute__((always_inline)) void report(const char *name, void (*operation)(void))
{
    double cost[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int round = 0; round < ROUNDS; round++)
            operation();
        cost[batch] = (now() - start) / ROUNDS * 1e9;
    }
    qsort(cost, BATCHES, sizeof *cost, by_value);
    printf("%-8s %6.1f\n", name, cost[BATCHES / 2]);
}

int main(void)
{
    set_up();
    report("tag", tag);
    report("am", am);
    report("stream", stream);
    report("put", put);
    report("get", get);
    report("fadd", fadd);
    report("flush", flush);
}
