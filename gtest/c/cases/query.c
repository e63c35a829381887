/* The calls that report on an object or change it, and arguments that make no sense. */
#include "typed.h"

/* What a call has written to `stream`. */
#define PRINTED(call) \
    ({ \
        char *text; \
        size_t size; \
        FILE *stream = open_memstream(&text, &size); \
        call; \
        fclose(stream); \
        text; \
    })

static void expect_text(const char *text, const char *part)
{
    CHECK(strstr(text, part), "no '%s' in: %s", part, text);
}

static void config_prefix_modify_print(void)
{
    ucp_config_t *config;
    setenv("UCX_TCP_KEEPCNT", "3", 1);
    setenv("MPI_UCX_TCP_KEEPCNT", "4", 1);
    setenv("UCX_RNDV_SCHEME", "am", 1);
    setenv("OSHMEM_UCX_RNDV_SCHEME", "get_zcopy", 1);
    expect_ok(ucp_config_read("MPI", NULL, &config), "ucp_config_read");
    expect_ok(ucp_config_modify(config, "TLS", "self"), "ucp_config_modify");
    CHECK(ucp_config_modify(config, "NO_SUCH_THING", "1") != UCS_OK, "an unknown name was accepted");
    CHECK(ucp_config_modify(config, "TCP_KEEPCNT", "lots") != UCS_OK, "a bad value was accepted");

    char *lines = PRINTED(ucp_config_print(config, stream, NULL, UCS_CONFIG_PRINT_CONFIG));
    expect_text(lines, "UCX_TCP_KEEPCNT=4\n");
    expect_text(lines, "UCX_RNDV_SCHEME=am\n");
    expect_text(lines, "UCX_TLS=self\n");
    for (char *line; *lines && (line = strsep(&lines, "\n"));)
        CHECK(strncmp(line, "UCX_", 4) == 0 && strchr(line, '='), "UCXX cannot read the line '%s'", line);

    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    expect_ok(ucp_init(&params, config, &context), "ucp_init");
    ucp_config_release(config);
    char *resources = PRINTED(ucp_context_print_info(context, stream));
    CHECK(strstr(resources, "self/") && !strstr(resources, "shm/"), "the context ignores the change: %s", resources);
    ucp_cleanup(context);
}

static void context_info_for_open_mpi(void)
{
    open_worker(UCP_FEATURE_TAG, UCS_THREAD_MODE_SINGLE);
    char *lines = PRINTED(ucp_context_print_info(context, stream));
    bool found = false;
    for (char *line, transport[128], device[128]; (line = strsep(&lines, "\n"));) {
        CHECK(strlen(line) < 127, "Open MPI would cut the line '%s'", line);
        if (sscanf(line, "# resource %*d : md %*d dev %*d flags -- %127[^/ ]/%127s", transport, device) == 2)
            found |= strcmp(transport, board->transports) == 0;
    }
    CHECK(found, "no line names %s", board->transports);
    close_worker();
}

static void query_context(void)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_NAME, .features = UCP_FEATURE_TAG, .name = "mine"};
    open_worker_with(params, UCS_THREAD_MODE_SINGLE);
    ucp_context_attr_t attr;
    memset(&attr, POISON, sizeof attr);
    attr.field_mask = UCP_ATTR_FIELD_NAME | UCP_ATTR_FIELD_MEMORY_TYPES;
    expect_ok(ucp_context_query(context, &attr), "ucp_context_query");
    CHECK(strcmp(attr.name, "mine") == 0, "the name is lost");
    CHECK(attr.memory_types == 1 << UCS_MEMORY_TYPE_HOST, "the memory types are %#lx", attr.memory_types);
    CHECK(untouched(&attr.request_size, sizeof attr.request_size), "a field was written that was not asked for");
    close_worker();
}

static uint64_t uid_in(void *address)
{
    ucp_worker_address_attr_t attr = {.field_mask = UCP_WORKER_ADDRESS_ATTR_FIELD_UID};
    expect_ok(ucp_worker_address_query(address, &attr), "ucp_worker_address_query");
    return attr.worker_uid;
}

static void query_worker(void)
{
    start(UCP_FEATURE_TAG);
    static const char name[] = "a name that is longer than the field which reports it";
    for (ucs_thread_mode_t mode = UCS_THREAD_MODE_SINGLE; mode <= UCS_THREAD_MODE_MULTI; mode++) {
        ucp_worker_h other;
        ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_NAME,
                                      .thread_mode = mode,
                                      .name = name};
        expect_ok(ucp_worker_create(context, &params, &other), "ucp_worker_create");
        ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_THREAD_MODE | UCP_WORKER_ATTR_FIELD_NAME |
                                                UCP_WORKER_ATTR_FIELD_ADDRESS};
        expect_ok(ucp_worker_query(other, &attr), "ucp_worker_query");
        CHECK(attr.thread_mode == mode, "thread mode %d is reported as %d", mode, attr.thread_mode);
        CHECK(strlen(attr.name) == sizeof attr.name - 1 && strstr(name, attr.name) == name, "the name is not cut");
        CHECK(uid_in(attr.address) != uid_in(address_of[rank].bytes), "two workers have one uid");
        expect_text(PRINTED(ucp_worker_print_info(other, stream)), attr.name);
        ucp_worker_release_address(other, attr.address);
        ucp_worker_destroy(other);
    }
    close_worker();
}

/* Runs as a case over tcp, so the harness checks that the endpoints use it. */
static void net_only_address(void)
{
    setenv("UCX_TLS", "sm,tcp", 1);
    start(UCP_FEATURE_TAG);
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS,
                              .address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY};
    expect_ok(ucp_worker_query(worker, &attr), "ucp_worker_query");
    CHECK(uid_in(attr.address) == uid_in(address_of[rank].bytes), "one worker has two uids");
    side_send(1 - rank, attr.address, attr.address_length);
    ucp_worker_release_address(worker, attr.address);
    side_recv(1 - rank, address_of[1 - rank].bytes, MAX_BLOB);
    swap_all_sizes(ep_to(1 - rank));
    finish();
}

static void query_endpoint(void)
{
    start(UCP_FEATURE_TAG);
    ucp_ep_h ep;
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_NAME | UCP_EP_PARAM_FIELD_USER_DATA,
        .address = (const ucp_address_t *)address_of[1 - rank].bytes,
        .name = "mine",
        .user_data = &ep,
    };
    expect_ok(create_ep(params, UCP_ERR_HANDLING_MODE_NONE, &ep), "ucp_ep_create");
    swap_patterns(ep, 8, 1);
    check_transport(ep);

    /* As from a client whose entries end after the first field. */
    ucp_transport_entry_t *entry = poisoned(sizeof *entry);
    ucp_ep_attr_t attr = {.field_mask =
                              UCP_EP_ATTR_FIELD_NAME | UCP_EP_ATTR_FIELD_USER_DATA | UCP_EP_ATTR_FIELD_TRANSPORTS,
                          .transports = {entry, 1, sizeof entry->transport_name}};
    expect_ok(ucp_ep_query(ep, &attr), "ucp_ep_query");
    CHECK(strcmp(attr.name, "mine") == 0 && attr.user_data == &ep, "the name or the user data is lost");
    CHECK(untouched(&entry->device_name, sizeof entry->device_name), "an entry was written past its size");
    expect_text(PRINTED(ucp_ep_print_info(ep, stream)), entry->transport_name);
    finish();
}

static void count_error(void *calls, ucp_ep_h ep, ucs_status_t status)
{
    (void)ep, (void)status;
    ++*(int *)calls;
}

static void modify_endpoint(void)
{
    start(UCP_FEATURE_TAG);
    ucp_ep_h ep = open_ep(1 - rank, UCP_ERR_HANDLING_MODE_PEER);
    swap_patterns(ep, 8, 1);
    int calls = 0;
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)address_of[rank].bytes};
    expect(request_wait(ucp_ep_modify_nb(ep, &params)), UCS_ERR_INVALID_PARAM, "changing the peer");
    params = (ucp_ep_params_t){.field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLER, .err_handler = {count_error, &calls}};
    expect_ok(request_wait(ucp_ep_modify_nb(ep, &params)), "ucp_ep_modify_nb");
    barrier();
    step("waiting for the new error handler");
    while (rank == 0 && calls == 0)
        progress();
    CHECK(ep_errors.calls == 0, "the old handler ran");
    close_worker();
}

static void query_request(void)
{
    open_worker(UCP_FEATURE_TAG, UCS_THREAD_MODE_SINGLE);
    struct op op;
    post_recv(&op, poisoned(8), 8, 1, EXACT_TAG);
    char *text = poisoned(16);
    ucp_request_attr_t attr = {.field_mask = UCP_REQUEST_ATTR_FIELD_STATUS | UCP_REQUEST_ATTR_FIELD_INFO_STRING |
                                             UCP_REQUEST_ATTR_FIELD_INFO_STRING_SIZE,
                               .debug_string = text,
                               .debug_string_size = 8};
    expect_ok(ucp_request_query(op.request, &attr), "ucp_request_query");
    expect(attr.status, UCS_INPROGRESS, "a posted receive");
    CHECK(strnlen(text, 8) == 7 && untouched(text + 8, 8), "the text is not cut to its room");
    op_cancel(&op);
    expect_ok(ucp_request_query(op.request, &attr), "ucp_request_query");
    expect(attr.status, UCS_ERR_CANCELED, "a cancelled receive");
    op_wait(&op);
    close_worker();
}

static void query_datatype(void)
{
    for (enum layout layout = CONTIGUOUS; layout < LAYOUTS; layout++) {
        struct typed *typed = typed_poisoned(layout, 1000, 1);
        ucp_datatype_attr_t attr = {.field_mask = UCP_DATATYPE_ATTR_FIELD_PACKED_SIZE | UCP_DATATYPE_ATTR_FIELD_BUFFER |
                                                  UCP_DATATYPE_ATTR_FIELD_COUNT,
                                    .buffer = typed->buffer,
                                    .count = typed->count};
        expect_ok(ucp_dt_query(typed->datatype, &attr), "ucp_dt_query");
        CHECK(attr.packed_size == 1000, "%s data packs to %zu bytes", layout_name[layout], attr.packed_size);
        typed_free(typed);
    }
}

static void invalid_buffers(void)
{
    char byte;
    ucp_dt_iov_t null_entry = {NULL, 1}, endless[] = {{&byte, SIZE_MAX / 2}, {&byte, SIZE_MAX / 2}, {&byte, 9}};
    ucp_datatype_t no_functions;
    expect_ok(ucp_dt_create_generic(&(ucp_generic_dt_ops_t){0}, NULL, &no_functions), "ucp_dt_create_generic");
    const struct {
        const char *what;
        void *buffer;
        size_t count;
        ucp_datatype_t datatype;
    } mistakes[] = {
        {"a null buffer", NULL, 1, ucp_dt_make_contig(1)},
        {"a negative count", &byte, -1, ucp_dt_make_contig(1)},
        {"a length that wraps", &byte, SIZE_MAX / 8 + 2, ucp_dt_make_contig(8)},
        {"a strided datatype", &byte, 1, UCP_DATATYPE_STRIDED},
        {"an unknown datatype", &byte, 1, 5},
        {"a null iov list", NULL, 1, ucp_dt_make_iov()},
        {"a null iov entry", &null_entry, 1, ucp_dt_make_iov()},
        {"iov lengths that wrap", endless, COUNT(endless), ucp_dt_make_iov()},
        {"a generic datatype without functions", &byte, 1, no_functions},
    };
    start(UCP_FEATURE_TAG | UCP_FEATURE_AM);
    ucp_ep_h ep = ep_to(1 - rank);
    swap_patterns(ep, 8, 1);
    for (size_t i = 0; i < COUNT(mistakes); i++) {
        step("%s", mistakes[i].what);
        void *buffer = mistakes[i].buffer;
        size_t count = mistakes[i].count;
        ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE, .datatype = mistakes[i].datatype};
        const ucs_status_t invalid = UCS_ERR_INVALID_PARAM;
        expect(request_wait(ucp_tag_send_nbx(ep, buffer, count, 1, &param)), invalid, "a send");
        expect(request_wait(ucp_tag_send_sync_nbx(ep, buffer, count, 1, &param)), invalid, "a synchronous send");
        expect(request_wait(ucp_tag_recv_nbx(worker, buffer, count, 1, EXACT_TAG, &param)), invalid, "a receive");
        expect(request_wait(ucp_am_send_nbx(ep, 1, NULL, 0, buffer, count, &param)), invalid, "an active message");
    }
    swap_patterns(ep, 8, 1);
    ucp_dt_destroy(no_functions);
    finish();
}

static void query_library(void)
{
    unsigned major, minor, release;
    char text[32];
    ucp_get_version(&major, &minor, &release);
    snprintf(text, sizeof text, "%u.%u.%u", UCP_API_MAJOR, UCP_API_MINOR, release);
    CHECK(major == UCP_API_MAJOR && minor == UCP_API_MINOR && strcmp(text, ucp_get_version_string()) == 0,
          "the library is %s, and its headers %s", ucp_get_version_string(), text);
    ucp_lib_attr_t attr = {.field_mask = UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL};
    expect_ok(ucp_lib_query(&attr), "ucp_lib_query");
    CHECK(attr.max_thread_level == UCS_THREAD_MODE_MULTI, "the thread level is %d", attr.max_thread_level);
}

static double estimate(size_t length)
{
    ucp_ep_evaluate_perf_param_t param = {UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE, length};
    ucp_ep_evaluate_perf_attr_t attr = {UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME};
    expect_ok(ucp_ep_evaluate_perf(ep_to(1 - rank), &param, &attr), "ucp_ep_evaluate_perf");
    return attr.estimated_time;
}

static void query_performance(void)
{
    start(UCP_FEATURE_TAG);
    double empty = estimate(0), large = estimate(MIB);
    CHECK(0 < empty && empty < large, "the estimates are %g s and %g s", empty, large); /* UCC divides by them */
    finish();
}

CASES({"query_performance", query_performance, 2, "a transfer's estimated time is positive, and grows with its size"},
      {"query_library", query_library, 1, "the library states its version and thread level", NO_PEERS},
      {"config_prefix_modify_print", config_prefix_modify_print, 1, "a prefix and changes override UCX_", NO_PEERS},
      {"context_info_for_open_mpi", context_info_for_open_mpi, 1, "Open MPI finds the transport's line", NO_PEERS},
      {"query_context", query_context, 1, "a context reports what is asked, and no more", NO_PEERS},
      {"query_worker", query_worker, 1, "a worker reports its mode, its name and a uid of its own", NO_PEERS},
      {"net_only_address", net_only_address, 2, "an address for the network leads to tcp, also on one host"},
      {"query_endpoint", query_endpoint, 2, "an endpoint reports its name, user data and transport"},
      {"modify_endpoint", modify_endpoint, 2, "the error handler can be replaced, the peer cannot"},
      {"query_request", query_request, 1, "a request reports its status and a text that fits", NO_PEERS},
      {"query_datatype", query_datatype, 1, "each kind of datatype reports its packed size", NO_PEERS},
      {"invalid_buffers", invalid_buffers, 2, "a senseless buffer or datatype gets a status and sends nothing"})
