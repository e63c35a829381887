/* Connections through listeners. Rank 0 is the server. Over shm, UCX_TLS leaves out tcp. */
#include "harness.h"

static struct sockaddr_in server;
static ucp_listener_h listener;

static void open_for_clients(void)
{
    open_worker(UCP_FEATURE_TAG | UCP_FEATURE_STREAM, UCS_THREAD_MODE_SINGLE);
}

static void start_listening(void)
{
    open_for_clients();
    listener = serve_rank_1(&server);
}

static ucp_ep_h pair_up(void)
{
    return rank == 0 ? accept_client() : connect_to_listener(&server);
}

static void converse(ucp_ep_h ep)
{
    swap_all_sizes(ep);
    stream_send_pattern(ep, 20001, rank);
    stream_recv_pattern(ep, 20001, 1 - rank);
    check_transport(ep);
}

static void await_error(ucs_status_t wanted)
{
    step("waiting for the error callback");
    while (ep_errors.calls == 0)
        progress();
    progress_for(0.01);
    CHECK(ep_errors.calls == 1, "%d error callbacks", ep_errors.calls);
    expect(ep_errors.status, wanted, "the error callback");
    ep_errors.calls = 0;
}

static void listener_conn_handler(void)
{
    start_listening();
    ucp_ep_h ep = pair_up();
    if (rank == 0)
        ucp_listener_destroy(listener); /* its endpoints stay */
    converse(ep);
    finish();
}

static void on_accepted(ucp_ep_h ep, void *arg)
{
    *(ucp_ep_h *)arg = ep;
}

static void listener_accept_handler(void)
{
    ucp_ep_h ep = NULL;
    ucp_listener_h own = NULL;
    open_for_clients();
    if (rank == 0) {
        server = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        ucp_listener_params_t params = listener_params(&server);
        params.field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_ACCEPT_HANDLER;
        params.accept_handler = (ucp_listener_accept_handler_t){on_accepted, &ep};
        own = listen_with(params, &server);
        side_send(1, &server, sizeof server);
        while (!ep)
            progress();
    } else {
        side_recv(0, &server, sizeof server);
        ep = connect_to_listener(&server);
    }
    converse(ep);
    if (own)
        ucp_listener_destroy(own);
    finish();
}

static void listener_other_worker(void)
{
    start_listening();
    if (rank == 0) {
        ucp_conn_request_h request = await_client();
        expect_ok(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), "ucp_worker_create");
        converse(accept_request(request));
    } else {
        converse(connect_to_listener(&server));
    }
    barrier();
}

static void listener_own_client(void)
{
    open_for_clients();
    ucp_listener_h own = listen_on_loopback(&server);
    ucp_ep_h client = begin_connecting(&server), accepted = accept_client();
    stream_send_pattern(client, 20001, 1);
    stream_send_pattern(accepted, 20001, 2);
    stream_recv_pattern(client, 20001, 2);
    stream_recv_pattern(accepted, 20001, 1);
    expect_ok(close_ep(client, 0), "close");
    await_error(UCS_ERR_CONNECTION_RESET);
    ucp_listener_destroy(own);
    finish();
}

static void listener_posts_before_accept(void)
{
    start_listening();
    if (rank == 0) {
        barrier();
        ucp_ep_h ep = accept_client();
        stream_send_pattern(ep, MAX_SIZE, 3);
        for (int i = 0; i < SIZE_COUNT; i++)
            recv_pattern(sizes[i], 1);
        stream_recv_pattern(ep, MAX_SIZE, 2);
    } else {
        struct op ops[SIZE_COUNT + 2];
        char *tagged = patterned(MAX_SIZE, 1), *reply = poisoned(MAX_SIZE);
        ucp_ep_h ep = begin_connecting(&server);
        for (int i = 0; i < SIZE_COUNT; i++)
            post_send(&ops[i], ep, tagged, sizes[i], 1);
        post_stream_send(&ops[SIZE_COUNT], ep, patterned(MAX_SIZE, 2), MAX_SIZE);
        post_stream_recv(&ops[SIZE_COUNT + 1], ep, reply, MAX_SIZE);
        barrier();
        for (size_t i = 0; i < COUNT(ops); i++)
            expect_ok(op_wait(&ops[i]), "an early operation");
        verify(reply, MAX_SIZE, 3);
        check_transport(ep);
    }
    finish();
}

static void expect_no_connection(ucs_status_t wanted)
{
    struct op send;
    ucp_ep_h ep = begin_connecting(&server);
    post_send(&send, ep, "", 1, 1);
    await_error(wanted);
    expect(op_wait(&send), wanted, "an early send");
    close_ep(ep, UCP_EP_CLOSE_FLAG_FORCE);
}

static void listener_reject(void)
{
    start_listening();
    if (rank == 0)
        expect_ok(ucp_listener_reject(listener, await_client()), "ucp_listener_reject");
    else
        expect_no_connection(UCS_ERR_REJECTED);
    converse(pair_up());
    finish();
}

/* Clients flush to learn whether they are connected. */
static void listener_flush_awaits_answer(void)
{
    start_listening();
    if (rank == 0)
        expect_ok(ucp_listener_reject(listener, await_client()), "ucp_listener_reject");
    else
        expect(flush_ep(begin_connecting(&server)), UCS_ERR_REJECTED, "a rejected client's flush");
    finish();
}

static void listener_absent(void)
{
    open_for_clients();
    ucp_listener_destroy(listen_on_loopback(&server));
    expect_no_connection(UCS_ERR_NOT_CONNECTED);
    finish();
}

static void listener_client_id(void)
{
    const uint64_t id = 0xfeedfacecafe;
    start_listening();
    if (rank == 0) {
        ucp_conn_request_h request = await_client();
        ucp_conn_request_attr_t attr = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ID};
        expect_ok(ucp_conn_request_query(request, &attr), "ucp_conn_request_query");
        CHECK(attr.client_id == id, "the client's id is %#lx", attr.client_id);
        converse(accept_request(request));
    } else {
        ucp_worker_params_t worker_params = {.field_mask = UCP_WORKER_PARAM_FIELD_CLIENT_ID, .client_id = id};
        ucp_worker_destroy(worker);
        expect_ok(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
        ucp_ep_h ep;
        ucp_ep_params_t params = client_params(&server);
        params.flags |= UCP_EP_PARAMS_FLAGS_SEND_CLIENT_ID;
        expect_ok(create_ep(params, UCP_ERR_HANDLING_MODE_PEER, &ep), "ucp_ep_create");
        converse(ep);
    }
    finish();
}

static void expect_address(const void *found, const struct sockaddr_in *wanted, const char *what)
{
    const struct sockaddr_in *address = found;
    CHECK(address->sin_family == AF_INET && address->sin_addr.s_addr == wanted->sin_addr.s_addr &&
              address->sin_port == wanted->sin_port,
          "%s is wrong", what);
}

static void listener_socket_addresses(void)
{
    const struct sockaddr_in client = {AF_INET, htons(4000), {htonl(INADDR_LOOPBACK + 1)}};
    ucp_ep_h ep;
    start_listening();
    if (rank == 0) {
        ucp_conn_request_h request = await_client();
        ucp_conn_request_attr_t attr = {.field_mask = UCP_CONN_REQUEST_ATTR_FIELD_CLIENT_ADDR};
        expect_ok(ucp_conn_request_query(request, &attr), "ucp_conn_request_query");
        expect_address(&attr.client_address, &client, "the request's address");
        ep = accept_request(request);
    } else {
        ucp_ep_params_t params = client_params(&server);
        params.field_mask |= UCP_EP_PARAM_FIELD_LOCAL_SOCK_ADDR;
        params.local_sockaddr = (ucs_sock_addr_t){(const struct sockaddr *)&client, sizeof client};
        expect_ok(create_ep(params, UCP_ERR_HANDLING_MODE_PEER, &ep), "ucp_ep_create");
    }
    converse(ep);
    ucp_ep_attr_t attr = {.field_mask = UCP_EP_ATTR_FIELD_LOCAL_SOCKADDR | UCP_EP_ATTR_FIELD_REMOTE_SOCKADDR};
    expect_ok(ucp_ep_query(ep, &attr), "ucp_ep_query");
    expect_address(&attr.local_sockaddr, rank == 0 ? &server : &client, "the local address");
    expect_address(&attr.remote_sockaddr, rank == 0 ? &client : &server, "the remote address");
    finish();
}

enum { CLOSE_MODES = 6 };

static void close_by(int mode, ucp_ep_h ep)
{
    switch (mode) {
    case 0: expect_ok(close_ep(ep, 0), "close"); break;
    case 1: expect_ok(close_ep(ep, UCP_EP_CLOSE_FLAG_FORCE), "close"); break;
    case 2: expect_ok(request_wait(ucp_ep_close_nb(ep, UCP_EP_CLOSE_MODE_FLUSH)), "close"); break;
    case 3: expect_ok(request_wait(ucp_ep_close_nb(ep, UCP_EP_CLOSE_MODE_FORCE)), "close"); break;
    case 4: expect_ok(request_wait(ucp_disconnect_nb(ep)), "close"); break;
    default: ucp_ep_destroy(ep);
    }
}

static void listener_close_modes(void)
{
    start_listening();
    for (int round = 0; round < 2 * CLOSE_MODES; round++) {
        ucp_ep_h ep = pair_up();
        swap_patterns(ep, 8, round);
        check_transport(ep);
        barrier();
        step("close mode %d by rank %d", round / 2, round % 2);
        if (rank == round % 2) {
            close_by(round / 2, ep);
        } else {
            await_error(UCS_ERR_CONNECTION_RESET);
            close_ep(ep, UCP_EP_CLOSE_FLAG_FORCE);
        }
        barrier();
        CHECK(ep_errors.calls == 0, "a closed endpoint had an error callback");
    }
    finish();
}

static void listener_data_outlasts_close(void)
{
    start_listening();
    ucp_ep_h ep = pair_up();
    if (rank == 1) {
        send_pattern(ep, 100, 1);
        stream_send_pattern(ep, MAX_SIZE, 2);
        check_transport(ep);
        expect_ok(close_ep(ep, 0), "close");
    } else {
        struct op op;
        char byte;
        await_error(UCS_ERR_CONNECTION_RESET);
        recv_pattern(100, 1);
        stream_recv_pattern(ep, MAX_SIZE, 2);
        post_stream_recv(&op, ep, &byte, 1);
        expect(op_wait(&op), UCS_ERR_CONNECTION_RESET, "a receive past the stream's end");
    }
    finish();
}

static void listener_port_reuse(void)
{
    start_listening();
    for (int round = 0; round < 3; round++) {
        converse(pair_up());
        if (rank == 0) {
            ucp_listener_params_t params = listener_params(&server);
            expect(ucp_listener_create(worker, &params, &(ucp_listener_h){0}), UCS_ERR_BUSY, "a port in use");
            ucp_listener_destroy(listener);
            listener = listen_with(params, &server);
        }
        barrier();
    }
    finish();
}

static void listener_ipv6(void)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    open_for_clients();
    ucp_listener_h listener = rank == 0 ? listen_with(listener_params(&address), &address) : NULL;
    if (rank == 0)
        side_send(1, &address, sizeof address);
    else
        side_recv(0, &address, sizeof address);
    converse(rank == 0 ? accept_client() : connect_to_listener(&address));
    if (listener)
        ucp_listener_destroy(listener);
    finish();
}

static void listener_flush_after_lost_send(void)
{
    start_listening();
    ucp_ep_h ep = pair_up();
    struct op send;
    if (rank == 1)
        post_sync_send(&send, ep, patterned(MAX_SIZE, 1), MAX_SIZE, 1);
    else
        await_probe(1, 0, &send.info);
    barrier();
    if (rank == 0) {
        expect_ok(close_ep(ep, 0), "the server's close");
    } else {
        expect(op_wait(&send), UCS_ERR_CONNECTION_RESET, "a send that nobody received");
        expect(flush_ep(ep), UCS_ERR_CONNECTION_RESET, "the flush after it");
    }
    finish();
}

static void listener_puts_before_accept(void)
{
    enum { PUTS = 20000 };
    open_worker(RMA_FEATURES, UCS_THREAD_MODE_SINGLE);
    listener = serve_rank_1(&server);
    if (rank == 0) {
        struct region region = register_region(poisoned(8), 8);
        publish_region(region, 1);
        barrier();
        accept_client();
        barrier();
        verify(region.base, 8, 1);
    } else {
        static struct blob packed;
        uint64_t base = receive_packed_key(0, &packed);
        ucp_ep_h ep = begin_connecting(&server);
        ucp_rkey_h key;
        expect_ok(ucp_ep_rkey_unpack(ep, packed.bytes, &key), "unpacking the key");
        void *word = patterned(8, 1);
        step("putting while the server waits for us");
        for (int i = 0; i < PUTS; i++)
            CHECK(!UCS_STATUS_IS_ERR(ucp_put_nbi(ep, word, 8, base, key)), "put %d failed", i);
        barrier();
        expect_ok(flush_ep(ep), "the flush");
        check_transport(ep);
        barrier();
        ucp_rkey_destroy(key);
    }
    finish();
}

CASES({"listener_flush_after_lost_send", listener_flush_after_lost_send, 2,
       "a flush fails if the server's close lost a send"},
      {"listener_puts_before_accept", listener_puts_before_accept, 2,
       "puts do not block before the server has accepted"},
      {"listener_conn_handler", listener_conn_handler, 2, "an accepted client talks over the chosen transport"},
      {"listener_accept_handler", listener_accept_handler, 2, "an accept handler gets a working endpoint"},
      {"listener_other_worker", listener_other_worker, 2, "another worker than the listener's can accept"},
      {"listener_own_client", listener_own_client, 1, "a worker connects to its own listener", NO_PEERS},
      {"listener_posts_before_accept", listener_posts_before_accept, 2, "a client's operations wait for the accept"},
      {"listener_reject", listener_reject, 2, "a rejected client is told, and may try again"},
      {"listener_flush_awaits_answer", listener_flush_awaits_answer, 2, "a flush waits for the server", NO_PEERS},
      {"listener_absent", listener_absent, 1, "a client is told that nothing listens", NO_PEERS},
      {"listener_client_id", listener_client_id, 2, "a request carries the client's id"},
      {"listener_socket_addresses", listener_socket_addresses, 2, "both ends report both socket addresses"},
      {"listener_close_modes", listener_close_modes, 2, "each way to close calls the partner's error callback once"},
      {"listener_data_outlasts_close", listener_data_outlasts_close, 2, "what was sent before a close can be read"},
      {"listener_port_reuse", listener_port_reuse, 2, "a port is free at once when its listener closes"},
      {"listener_ipv6", listener_ipv6, 2, "a listener works on IPv6"})
