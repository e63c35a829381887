/* Cutting one of our own TCP links. A signal handler does it, so that it can happen at any instruction.
 *
 * The peer is known by the address that we dialled. Only a link that has carried messages both ways is cut: an
 * earlier cut may be healed by a second dial, and then only one side would ever hear of it. */
#include "player.h"

enum { MAX_DESCRIPTOR = 128 };

static bool is_network(const struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET || address->ss_family == AF_INET6;
}

static bool may_cut(int peer)
{
    const struct player *players = ledger->players;
    return players[me].has_heard[peer] && players[peer].has_heard[me] && !is_broken(peer, 0);
}

/* Returns -1 unless it is a link that we dialled and may cut. */
static int peer_of(int socket)
{
    struct sockaddr_storage address = {0};
    if (getpeername(socket, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 || !is_network(&address))
        return -1;
    for (int peer = 0; peer < MAX_PLAYERS; peer++)
        for (size_t i = 0; i < COUNT(ledger->players[peer].listeners); i++)
            if (may_cut(peer) && memcmp(&address, &ledger->players[peer].listeners[i], sizeof address) == 0)
                return peer;
    return -1;
}

static void cut(int socket, int peer)
{
    ledger->is_cut[me][peer] = true;
    ledger->cuts_wanted--;
    ledger->tally.cuts++;
    if ((ledger->seed + me + peer) % 2)
        shutdown(socket, SHUT_RDWR);
    else /* resets the connection, and drops what both kernels hold */
        connect(socket, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
}

static void on_cut_signal(int signal)
{
    (void)signal;
    int saved_errno = errno;
    for (int fd = 0; fd < MAX_DESCRIPTOR && ledger->cuts_wanted > 0; fd++) {
        if (peer_of(fd) < 0)
            continue;
        /* The library's thread may close the descriptor and reuse its number, so only a copy is trusted. */
        int socket = dup(fd), peer = peer_of(socket);
        if (peer >= 0)
            cut(socket, peer);
        close(socket);
    }
    errno = saved_errno;
}

void allow_cuts(void)
{
    struct player *player = &ledger->players[me];
    size_t count = 0;
    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        struct sockaddr_storage address = {0};
        if (getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 || !is_network(&address))
            continue;
        /* Nobody has our address yet, so every such socket listens. */
        CHECK(count < COUNT(player->listeners), "cannot set up: the network has more than the loopback addresses");
        player->listeners[count++] = address;
    }
    CHECK_SYS(sigaction(CUT_SIGNAL, &(struct sigaction){.sa_handler = on_cut_signal}, NULL) == 0);
}

void forbid_cuts(void)
{
    signal(CUT_SIGNAL, SIG_IGN);
}
