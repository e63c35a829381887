/* Client-server connections on the loopback address. */
#include "harness.h"

static ucp_conn_request_h waiting_clients[16];
static size_t waiting_count;

static void on_client(ucp_conn_request_h request, void *arg)
{
    (void)arg;
    CHECK(waiting_count < COUNT(waiting_clients), "too many connection requests");
    waiting_clients[waiting_count++] = request;
}

ucp_listener_h listen_on_loopback(struct sockaddr_in *bound)
{
    *bound = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ucp_listener_params_t params = {
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = {(struct sockaddr *)bound, sizeof *bound},
        .conn_handler = {.cb = on_client},
    };
    ucp_listener_h listener;
    expect_ok(ucp_listener_create(worker, &params, &listener), "ucp_listener_create");

    ucp_listener_attr_t attr = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    expect_ok(ucp_listener_query(listener, &attr), "ucp_listener_query");
    bound->sin_port = ((struct sockaddr_in *)&attr.sockaddr)->sin_port;
    return listener;
}

ucp_ep_h accept_client(void)
{
    while (waiting_count == 0)
        progress();
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST,
                              .conn_request = waiting_clients[--waiting_count]};
    ucp_ep_h ep;
    expect_ok(create_ep(params, UCP_ERR_HANDLING_MODE_PEER, &ep), "accepting a client");
    return ep;
}

ucp_ep_h connect_to_listener(const struct sockaddr_in *address)
{
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = {(const struct sockaddr *)address, sizeof *address},
    };
    ucp_ep_h ep;
    expect_ok(create_ep(params, UCP_ERR_HANDLING_MODE_PEER, &ep), "connecting to the listener");
    expect_ok(flush_ep(ep), "connecting to the listener");
    check_transport(ep);
    return ep;
}
