/* The context, the worker and its endpoints. */
#include "harness.h"

ucp_context_h context;
ucp_worker_h worker;
struct blob address_of[MAX_RANKS];
struct ep_errors ep_errors;

static ucp_ep_h cached_ep[MAX_RANKS];

void open_worker_with(ucp_params_t params, ucs_thread_mode_t mode)
{
    step("start-up");
    ucp_config_t *config;
    expect_ok(ucp_config_read(NULL, NULL, &config), "ucp_config_read");
    expect_ok(ucp_init(&params, config, &context), "ucp_init");
    ucp_config_release(config);

    ucp_worker_params_t worker_params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE, .thread_mode = mode};
    expect_ok(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
}

void open_worker(uint64_t features, ucs_thread_mode_t mode)
{
    open_worker_with((ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features}, mode);
}

void exchange_addresses(void)
{
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    expect_ok(ucp_worker_query(worker, &attr), "ucp_worker_query");
    for (int peer = 0; peer < ranks; peer++)
        if (peer != rank)
            side_send(peer, attr.address, attr.address_length);
    address_of[rank].length = attr.address_length;
    memcpy(address_of[rank].bytes, attr.address, attr.address_length);
    ucp_worker_release_address(worker, attr.address);
    for (int peer = 0; peer < ranks; peer++)
        if (peer != rank)
            address_of[peer].length = side_recv(peer, address_of[peer].bytes, MAX_BLOB);
}

void start(uint64_t features)
{
    open_worker(features, UCS_THREAD_MODE_SINGLE);
    exchange_addresses();
}

static void on_ep_error(void *arg, ucp_ep_h ep, ucs_status_t status)
{
    (void)arg, (void)ep;
    CHECK(is_case_thread, "the error callback ran on a thread of the library's");
    ep_errors.calls++;
    ep_errors.status = status;
}

ucs_status_t create_ep(ucp_ep_params_t params, ucp_err_handling_mode_t mode, ucp_ep_h *ep)
{
    if (mode != UCP_ERR_HANDLING_MODE_NONE) {
        params.field_mask |= UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        params.err_mode = mode;
        params.err_handler.cb = on_ep_error;
    }
    return ucp_ep_create(worker, &params, ep);
}

ucp_ep_h open_ep(int peer, ucp_err_handling_mode_t mode)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)address_of[peer].bytes};
    ucp_ep_h ep;
    expect_ok(create_ep(params, mode, &ep),
              mode == UCP_ERR_HANDLING_MODE_PEER ? "ucp_ep_create in the peer error mode" : "ucp_ep_create");
    if (peer != rank)
        check_transport(ep);
    return ep;
}

ucp_ep_h ep_to(int peer)
{
    if (!cached_ep[peer])
        cached_ep[peer] = open_ep(peer, UCP_ERR_HANDLING_MODE_NONE);
    return cached_ep[peer];
}

ucs_status_t close_ep(ucp_ep_h ep, uint32_t flags)
{
    struct op op;
    ucp_request_param_t param = send_param(&op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = flags;
    return op_finish(&op, ucp_ep_close_nbx(ep, &param));
}

ucs_status_t flush_ep(ucp_ep_h ep)
{
    struct op op;
    ucp_request_param_t param = send_param(&op);
    return op_finish(&op, ucp_ep_flush_nbx(ep, &param));
}

void close_worker(void)
{
    step("destroying the worker");
    ucp_worker_destroy(worker);
    worker = NULL;
    memset(cached_ep, 0, sizeof cached_ep);
    ucp_cleanup(context);
}

void finish(void)
{
    barrier();
    step("closing endpoints");
    for (int peer = 0; peer < ranks; peer++) {
        if (!cached_ep[peer])
            continue;
        if (peer != rank && !board->rank[peer].gone)
            check_transport(cached_ep[peer]); /* it may have changed since the endpoint was made */
        close_ep(cached_ep[peer], 0);         /* may report that the peer closed first */
    }
    barrier();
    close_worker();
}
