/* Mistakes by the application or its neighbours. Every case is ISOLATED, so a
 * damaged address or key can name only the case's own processes and ports. */
#include "harness.h"

#include <sys/socket.h>

/* ---- Strangers at the listener, such as health checks ---- */

static int plain_connection(const struct sockaddr_in *server, const void *bytes, size_t length)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_SYS(connect(fd, (const struct sockaddr *)server, sizeof *server) == 0);
    if (length)
        send(fd, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT); /* the server may hang up */
    return fd;
}

static void listener_strangers(void)
{
    static const char http[] = "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n";
    static char zeros[4096], ones[4096], noise[4096];
    memset(ones, 0xff, sizeof ones);
    fill(noise, sizeof noise, 1);
    const struct {
        const char *what;
        const void *bytes;
        size_t length;
        bool stays;
    } strangers[] = {
        {"nothing", NULL, 0, false},
        {"an idle connection", NULL, 0, true},
        {"three bytes, then silence", noise, 3, true},
        {"an HTTP request", http, sizeof http - 1, true},
        {"random bytes", noise, sizeof noise, true},
        {"0xff bytes", ones, sizeof ones, true},
        {"zero bytes", zeros, sizeof zeros, true},
    };

    open_worker(UCP_FEATURE_TAG, UCS_THREAD_MODE_SINGLE);
    struct sockaddr_in server;
    ucp_listener_h listener = NULL;
    if (rank == 0) {
        listener = listen_on_loopback(&server);
        side_send(1, &server, sizeof server);
    } else {
        side_recv(0, &server, sizeof server);
    }

    for (size_t i = 0; i < COUNT(strangers); i++) {
        step("serving after a stranger sent %s", strangers[i].what);
        barrier();
        if (rank == 1) {
            int fd = plain_connection(&server, strangers[i].bytes, strangers[i].length);
            if (!strangers[i].stays)
                close(fd);
        }
        progress_for(0.1);
        ucp_ep_h ep = rank == 0 ? accept_client() : connect_to_listener(&server);
        swap_patterns(ep, 100 * KIB, i);
        barrier();
        close_ep(ep, 0);
    }
    if (listener)
        ucp_listener_destroy(listener);
    finish();
}

/* ---- Damaged addresses and keys ----
 * The API takes no length for either, so damaged copies sit in a large buffer
 * and "truncated" means that the tail reads as zeros. A truncated copy may be
 * accepted, since the lost bytes may not matter; garbage must be refused. */

static void try_damaged_copies(const struct blob *good, ucs_status_t (*use)(const void *))
{
    static char copy[MAX_BLOB];
    int refused = 0;
    for (size_t kept = good->length; kept-- > 0;) {
        step("only the first %zu of %zu bytes", kept, good->length);
        memset(copy, 0, sizeof copy);
        memcpy(copy, good->bytes, kept);
        refused += use(copy) != UCS_OK;
    }
    for (int seed = 0; seed < 100; seed++) {
        step("garbage number %d", seed);
        if (seed == 0)
            memset(copy, 0xff, sizeof copy);
        else
            fill(copy, sizeof copy, seed);
        CHECK(use(copy) != UCS_OK, "garbage was accepted");
    }
    note("%d of %zu truncations refused", refused, good->length);
}

static ucs_status_t use_address(const void *bytes)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = bytes};
    ucp_ep_h ep; /* left for ucp_worker_destroy to release */
    ucs_status_t status = create_ep(params, UCP_ERR_HANDLING_MODE_NONE, &ep);
    progress_for(0.001);
    return status;
}

static void damaged_address(void)
{
    start(UCP_FEATURE_TAG);
    ucp_ep_h ep = ep_to(1 - rank);
    swap_patterns(ep, 8, 1);
    if (rank == 1)
        try_damaged_copies(&address_of[0], use_address);
    barrier();
    swap_all_sizes(ep);
    finish();
}

/* ---- Bad pointers ---- */

/* The sender may get an error or crash on its own bad pointer. The receiver
 * did nothing wrong: it must live, and must not be told that data arrived. */
static void unmapped_send_buffer(void)
{
    const size_t length = 8 * MIB;
    struct op op;
    start(UCP_FEATURE_TAG);
    swap_patterns(ep_to(1 - rank), MIB, 1);
    barrier();
    char *buffer = map_pages(length);
    if (rank == 1) {
        step("sending from inaccessible memory");
        /* As good as unmapped, and nothing else can be mapped there meanwhile. */
        CHECK_SYS(mprotect(buffer, length, PROT_NONE) == 0);
        board->rank[rank].allowed_kill = SIGSEGV;
        note("the sender crashed on its own pointer"); /* replaced if it survives */
        post_send(&op, ep_to(0), buffer, length, 2);
        CHECK(op_done_by(&op, now() + 3), "the send is still pending after 3 s");
        CHECK(op_wait(&op) != UCS_OK, "the send reported success");
        note("the sender got '%s'", ucs_status_string(op.status));
        barrier();
    } else {
        step("receiving from a sender with a bad buffer");
        post_recv(&op, buffer, length, 2, EXACT_TAG);
        barrier();
        progress_for(0.2);
        CHECK(!op_done(&op) || op.status != UCS_OK, "the receive reported success");
        note("the receiver lives, its request says '%s'", ucs_status_string(op.status));
    }
}

/* Rank 0 registers the first quarter of a mapping; rank 1 aims at the third. */
static void access_outside_region(bool writing)
{
    const size_t registered = 64 * KIB, outside = 2 * registered, length = 256;
    start(UCP_FEATURE_RMA);
    step("%s outside the registered range", writing ? "put" : "get");
    if (rank == 0) {
        char *pages = memset(map_pages(4 * registered), POISON, 4 * registered);
        publish_region(register_region(pages, registered), 1);
        barrier();
        progress_for(0.1);
        CHECK(untouched(pages, 4 * registered), "unregistered memory was overwritten (status '%s')",
              ucs_status_string(board->word[0]));
        CHECK(board->word[0] != UCS_OK, "the operation reported success");
    } else {
        struct remote target = import_region(0);
        char *local = memset(poisoned(length), 0, length);
        ucs_status_t status =
            writing ? put(ep_to(0), local, length, target, outside) : get(ep_to(0), local, length, target, outside);
        CHECK(!untouched(local, length), "unregistered memory was read (status '%s')", ucs_status_string(status));
        board->word[0] = status;
        ucp_rkey_destroy(target.key);
        barrier();
    }
    barrier();
}

static void put_out_of_range(void)
{
    access_outside_region(true);
}

CASES({"listener_strangers", listener_strangers, 2, "a listener outlives stray connections", ISOLATED},
      {"damaged_address", damaged_address, 2, "a damaged worker address crashes nothing", ISOLATED},
      {"unmapped_send_buffer", unmapped_send_buffer, 2, "a bad send buffer spares the receiver", ISOLATED},
      {"put_out_of_range", put_out_of_range, 2, "a put past the region fails, memory intact", ISOLATED})
