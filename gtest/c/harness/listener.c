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

static ucs_sock_addr_t with_length(const struct sockaddr *address)
{
    return (ucs_sock_addr_t){address,
                             address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6)};
}

ucp_listener_params_t listener_params(const void *address)
{
    return (ucp_listener_params_t){
        .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
        .sockaddr = with_length(address),
        .conn_handler = {.cb = on_client},
    };
}

ucp_listener_h listen_with(ucp_listener_params_t params, void *bound)
{
    ucp_listener_h listener;
    expect_ok(ucp_listener_create(worker, &params, &listener), "ucp_listener_create");
    ucp_listener_attr_t attr = {.field_mask = UCP_LISTENER_ATTR_FIELD_SOCKADDR};
    expect_ok(ucp_listener_query(listener, &attr), "ucp_listener_query");
    memcpy(bound, &attr.sockaddr, params.sockaddr.addrlen);
    return listener;
}

ucp_listener_h listen_on_loopback(struct sockaddr_in *bound)
{
    *bound = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return listen_with(listener_params(bound), bound);
}

ucp_listener_h serve_rank_1(struct sockaddr_in *address)
{
    if (rank == 1) {
        side_recv(0, address, sizeof *address);
        return NULL;
    }
    ucp_listener_h listener = listen_on_loopback(address);
    side_send(1, address, sizeof *address);
    return listener;
}

bool client_waits(void)
{
    return waiting_count > 0;
}

ucp_conn_request_h await_client(void)
{
    while (!client_waits())
        progress();
    return waiting_clients[--waiting_count];
}

ucp_ep_h accept_request(ucp_conn_request_h request)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_CONN_REQUEST, .conn_request = request};
    ucp_ep_h ep;
    expect_ok(create_ep(params, UCP_ERR_HANDLING_MODE_PEER, &ep), "accepting a client");
    return ep;
}

ucp_ep_h accept_client(void)
{
    return accept_request(await_client());
}

ucp_ep_params_t client_params(const void *address)
{
    return (ucp_ep_params_t){
        .field_mask = UCP_EP_PARAM_FIELD_FLAGS | UCP_EP_PARAM_FIELD_SOCK_ADDR,
        .flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER,
        .sockaddr = with_length(address),
    };
}

ucp_ep_h begin_connecting(const void *address)
{
    ucp_ep_h ep;
    expect_ok(create_ep(client_params(address), UCP_ERR_HANDLING_MODE_PEER, &ep), "connecting to the listener");
    return ep;
}

ucp_ep_h connect_to_listener(const void *address)
{
    ucp_ep_h ep = begin_connecting(address);
    expect_ok(flush_ep(ep), "connecting to the listener");
    check_transport(ep);
    return ep;
}
