/* Who gets in to a worker, and what those who do not are told. Rank 0 is the one called. */
#include "harness.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum { REFUSED_TAG = 666, MAX_FD = 256 };

static ucs_status_t try_ep_to(int peer, ucp_ep_h *ep)
{
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                              .address = (const ucp_address_t *)address_of[peer].bytes};
    return create_ep(params, UCP_ERR_HANDLING_MODE_NONE, ep);
}

/* Needs capture_output(). */
static void expect_unreachable(int peer, const char *message)
{
    step("expecting '%s'", message);
    ucp_ep_h ep;
    ucs_status_t status = try_ep_to(peer, &ep);
    if (status == UCS_OK) {
        struct op op;
        post_send(&op, ep, "x", 1, REFUSED_TAG);
        status = op_wait(&op);
        close_ep(ep, 0);
    }
    expect(status, UCS_ERR_UNREACHABLE, "calling the peer");
    expect_output(message);
}

static void expect_nothing_from_the_refused(void)
{
    CHECK(!ucp_tag_probe_nb(worker, REFUSED_TAG, EXACT_TAG, 0, &(ucp_tag_recv_info_t){0}), "a refused message came");
}

/* ---- The secret ---- */

/* Follows the layout in uct/src/address.rs. The checksum is made right, so that only the peer can tell. */
static void change_secret(struct blob *address, int byte)
{
    enum { SECRET_OFFSET = 57 };
    address->bytes[SECRET_OFFSET + byte] ^= 1;
    uint32_t crc = ~0u;
    for (size_t i = 0; i < address->length - sizeof crc; i++) {
        crc ^= (uint8_t)address->bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    crc = htole32(~crc);
    memcpy(address->bytes + address->length - sizeof crc, &crc, sizeof crc);
}

static void wrong_secret(void)
{
    start(UCP_FEATURE_TAG);
    if (rank == 1) {
        capture_output();
        for (int byte = 0; byte < 16; byte++) {
            change_secret(&address_of[0], byte);
            expect_unreachable(0, "secret");
            change_secret(&address_of[0], byte);
        }
        send_pattern(ep_to(0), MIB, 1);
    } else {
        recv_pattern(MIB, 1);
        expect_nothing_from_the_refused();
    }
    finish();
}

/* ---- Strangers ---- */

struct door {
    struct sockaddr_storage address;
    socklen_t length;
    int type;
};

static int socket_option(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* Starts the worker, and finds the socket that it has begun to listen on. */
static struct door start_and_find_door(void)
{
    bool was_open[MAX_FD];
    for (int fd = 0; fd < MAX_FD; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    start(UCP_FEATURE_TAG);
    for (int fd = 0; fd < MAX_FD; fd++)
        if (!was_open[fd] && socket_option(fd, SO_ACCEPTCONN)) {
            struct door door = {.length = sizeof door.address, .type = socket_option(fd, SO_TYPE)};
            CHECK_SYS(getsockname(fd, (struct sockaddr *)&door.address, &door.length) == 0);
            return door;
        }
    fail("the worker listens nowhere");
}

/* Most stay, and most of those are silent. */
static void crowd(const struct door *door)
{
    static const size_t lengths[] = {0, 0, 0, 0, 3, 76, 4096};
    char noise[4096];
    for (int i = 0; i < 280; i++) {
        int fd = socket(door->address.ss_family, door->type, 0);
        CHECK_SYS(connect(fd, (const struct sockaddr *)&door->address, door->length) == 0);
        size_t length = lengths[i % COUNT(lengths)];
        fill(noise, sizeof noise, i);
        if (i % 2)
            memcpy(noise, "rucx", 4);
        if (length)
            send(fd, noise, length, MSG_NOSIGNAL | MSG_DONTWAIT); /* the worker may hang up */
        if (i % 10 == 0)
            close(fd);
    }
}

static void worker_strangers(void)
{
    struct door door = start_and_find_door();
    if (rank == 0)
        side_send(1, &door, sizeof door);
    else
        side_recv(0, &door, sizeof door);
    for (int round = 0; round < 2; round++) {
        step(round ? "using a connection among strangers" : "connecting among strangers");
        if (rank == 1) {
            crowd(&door);
            send_pattern(ep_to(0), MIB, round);
        } else {
            recv_pattern(MIB, round);
        }
    }
    finish();
}

static void tcp_port_range(void)
{
    /* A port for each rank, so one of them finds its first choice taken. */
    setenv("UCX_TCP_PORT_RANGE", "20000-20001", 1);
    struct door door = start_and_find_door();
    int port = ntohs(((struct sockaddr_in *)&door.address)->sin_port);
    CHECK(port == 20000 || port == 20001, "the worker listens on port %d", port);
    swap_patterns(ep_to(1 - rank), 8, 1);

    capture_output();
    ucp_worker_h third;
    CHECK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &third) != UCS_OK, "a third worker found a port");
    expect_output("UCX_TCP_PORT_RANGE");
    finish();
}

/* ---- Users ---- */

/* Rank 1 listens before it changes its user. So rank 0 sees nothing amiss, and each side's check is tested alone. */
static void shm_other_user(void)
{
    start(UCP_FEATURE_TAG);
    capture_output();
    if (rank == 1) {
        CHECK_SYS(seteuid(65534) == 0);
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* the change has cleared it */
        expect_unreachable(0, "uid 65534");
    }
    barrier();
    if (rank == 0)
        expect_unreachable(1, "shm");
    barrier();
    expect_nothing_from_the_refused();
    finish();
}

/* ---- No way in ---- */

static void unreachable_by_settings(void)
{
    setenv("UCX_TLS", rank == 0 ? "sm" : "tcp", 1);
    start(UCP_FEATURE_TAG);
    capture_output();
    expect_unreachable(1 - rank, rank == 0 ? "shm: the peer does not offer it" : "shm: UCX_TLS=tcp");
    expect_unreachable(1 - rank, rank == 0 ? "tcp: UCX_TLS=sm" : "tcp: the peer does not offer it");
    finish();
}

static void unreachable_without_rdma(void)
{
    setenv("UCX_TLS", "rc,self", 1);
    start(UCP_FEATURE_TAG);
    capture_output();
    expect_unreachable(1 - rank, "rucx has no other transport");
    finish();
}

static void unreachable_once_gone(void)
{
    setenv("UCX_TLS", "sm,tcp", 1);
    start(UCP_FEATURE_TAG);
    if (rank == 0)
        close_worker();
    barrier();
    if (rank == 1) {
        capture_output();
        expect_unreachable(0, "shm: Connection refused");
        expect_unreachable(0, "tcp 127.0.0.1:");
    }
}

CASES({"wrong_secret", wrong_secret, 2, "every byte of the secret counts, and the right one still gets in"},
      {"worker_strangers", worker_strangers, 2, "stray bytes and idle connections lock nobody out"},
      {"tcp_port_range", tcp_port_range, 2, "workers keep to UCX_TCP_PORT_RANGE, and name it when it is full"},
      {"shm_other_user", shm_other_user, 2, "shm refuses another user, with a message", NO_PEERS},
      {"unreachable_by_settings", unreachable_by_settings, 2, "the error says why each transport is out", NO_PEERS},
      {"unreachable_without_rdma", unreachable_without_rdma, 2, "and that rucx lacks those named", NO_PEERS},
      {"unreachable_once_gone", unreachable_once_gone, 2, "the error names each route that was tried", NO_PEERS})
