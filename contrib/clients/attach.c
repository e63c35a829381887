/* A rank that reports which of its peers' memory it can read. The ranks meet through files in the current folder.
 *
 *   attach RANK SIZE        swaps a large message with each peer, then prints "0 reads 1" or "0 cannot read 1"
 *   attach RANK SIZE fork   the same, with a forked child as rank RANK + 1
 *   attach spy              tries to read rank 0, without being its peer, and lets the ranks go
 */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define LENGTH (1 << 20)
#define SECONDS_ALLOWED 60
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

struct card {
    pid_t pid;
    pid_t *own_pid; /* where that process keeps the field above */
    char address[2048];
};

static ucp_worker_h worker;

static void idle(void)
{
    if (!worker || !ucp_worker_progress(worker))
        usleep(1000);
}

/* The file appears whole. */
static void publish(const char *kind, int rank, const struct card *card)
{
    char draft[32], name[32];
    snprintf(draft, sizeof draft, "draft.%s.%d", kind, rank);
    snprintf(name, sizeof name, "%s.%d", kind, rank);
    FILE *file = fopen(draft, "w");
    CHECK(file && fwrite(card, sizeof *card, 1, file) == 1 && fclose(file) == 0 && rename(draft, name) == 0);
}

static struct card await(const char *kind, int rank)
{
    char name[32];
    snprintf(name, sizeof name, "%s.%d", kind, rank);
    FILE *file;
    while (!(file = fopen(name, "r")))
        idle();
    struct card card;
    CHECK(fread(&card, sizeof card, 1, file) == 1 && fclose(file) == 0);
    return card;
}

static const char *try_to_read(struct card card)
{
    pid_t seen = 0;
    struct iovec local = {&seen, sizeof seen}, remote = {card.own_pid, sizeof seen};
    int denied = process_vm_readv(card.pid, &local, 1, &remote, 1, 0) < 0;
    CHECK(denied ? errno == EPERM : seen == card.pid);
    return denied ? "cannot read" : "reads";
}

static void complete(ucs_status_ptr_t request)
{
    CHECK(!UCS_PTR_IS_ERR(request));
    if (!request)
        return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS)
        idle();
    CHECK(ucp_request_check_status(request) == UCS_OK);
    ucp_request_free(request);
}

static void swap_with(int rank, int peer)
{
    static char sent[LENGTH], received[LENGTH];
    struct card card = await("card", peer);
    ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = (void *)card.address};
    ucp_ep_h endpoint;
    CHECK(ucp_ep_create(worker, &to, &endpoint) == UCS_OK);
    memset(sent, rank + 1, LENGTH);
    ucp_request_param_t plain = {0};
    ucs_status_ptr_t receive = ucp_tag_recv_nbx(worker, received, LENGTH, peer, -1, &plain);
    complete(ucp_tag_send_nbx(endpoint, sent, LENGTH, rank, &plain));
    complete(receive);
    for (size_t i = 0; i < LENGTH; i++)
        CHECK(received[i] == peer + 1);
}

static void start(int rank)
{
    static struct card card;
    ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucp_context_h context;
    CHECK(ucp_init(&features, NULL, &context) == UCS_OK);
    CHECK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker) == UCS_OK);
    ucp_address_t *address;
    size_t length;
    CHECK(ucp_worker_get_address(worker, &address, &length) == UCS_OK && length <= sizeof card.address);
    card = (struct card){.pid = getpid(), .own_pid = &card.pid};
    memcpy(card.address, address, length);
    publish("card", rank, &card);
}

/* With `forks`, the child comes after the lower ranks have connected, so it starts from a parent that has a grant. */
static void be_rank(int rank, int size, int forks)
{
    alarm(SECONDS_ALLOWED);
    start(rank);
    pid_t child = 0;
    for (int peer = 0; peer < size; peer++) {
        if (forks && peer == rank + 1 && (child = fork()) == 0) {
            be_rank(rank + 1, size, 0);
            exit(0);
        }
        if (peer != rank)
            swap_with(rank, peer);
    }
    publish("connected", rank, &(struct card){0});
    for (int peer = 0; peer < size; peer++)
        await("connected", peer);
    for (int peer = 0; peer < size; peer++)
        if (peer != rank)
            dprintf(STDOUT_FILENO, "%d %s %d\n", rank, try_to_read(await("card", peer)), peer);
    publish("reported", rank, &(struct card){0});
    for (int peer = 0; peer < size; peer++)
        await("reported", peer);
    await("spied", 0);
    int status = 0;
    CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        be_rank(atoi(argv[1]), atoi(argv[2]), argc > 3);
        return 0;
    }
    alarm(SECONDS_ALLOWED);
    await("reported", 0);
    dprintf(STDOUT_FILENO, "spy %s 0\n", try_to_read(await("card", 0)));
    publish("spied", 0, &(struct card){0});
}
