/* What the supervisor and the players know of each other without UCP. It is the truth that UCP is compared with.
 *
 * - A player is one process with one worker. It has a seat, which the harness knows as its rank. If it is killed,
 *   a new player gets the seat.
 * - A death or a cut is written here before it happens, so an error that the ledger does not explain is a fault.
 * - A message is written here before it is sent. */
#ifndef LEDGER_H
#define LEDGER_H

#include "harness.h"

#include <sys/socket.h>

enum {
    MAX_PLAYERS = 7,
    LINKS = 2, /* of a pair of players: their first, and the one that they make after a cut */
    MAX_MESSAGES = 2048,
    SIZE_CLASSES = 4,
    CUT_SIGNAL = SIGUSR1,
};

enum kind_of_memory { MAPPED, ALLOCATED, KINDS_OF_MEMORY };
#define REGION_SIZE (10 * MIB) /* of which little is ever touched */

/* A player goes through these in order. */
enum stage { UNBORN, PLAYING, HAS_SENT_ALL, HAS_AUDITED, HAS_CLOSED, HAS_FINISHED };

enum fate { UNDECIDED, SENT, CANCELLED, FAILED };

struct message {
    /* The sender's part. An active message has a tag too, in its header. */
    ucp_tag_t tag;
    size_t length;
    bool is_active, is_synchronous;
    atomic_bool is_abandoned; /* its endpoint was closed by force while it was being sent */
    double ended_at;
    _Atomic enum fate fate;

    /* The receiver's part. */
    atomic_bool is_seen;
    bool is_taken, has_failed;
    int receive; /* the number of the tagged receive that took it */
};

/* What a place in the target's memory holds once the origin's puts so far have landed. */
struct cell {
    size_t length; /* zero if that is unknown */
    size_t longest;
    uint64_t put; /* counts the origin's puts, and seeds the pattern */
};

/* All that one player has done to another on one link. */
struct account {
    atomic_int message_count, chunk_count;
    struct {
        struct cell cells[SIZE_CLASSES];
        uint64_t words[2]; /* of 32 and of 64 bits */
        uint64_t additions;
    } memory[KINDS_OF_MEMORY];
    struct message messages[MAX_MESSAGES];
};

struct player {
    _Atomic enum stage stage;
    atomic_bool is_killed;
    atomic_bool has_heard[MAX_PLAYERS]; /* from that player, while it had endpoints to it */
    bool has_shm;
    char settings[240];

    /* Complete once it is playing. */
    struct blob address, keys[KINDS_OF_MEMORY];
    uint64_t bases[KINDS_OF_MEMORY];
    struct sockaddr_storage listeners[2];

    _Alignas(4096) char mapped_memory[REGION_SIZE]; /* here, so that an origin can see whether its puts have landed */
};

/* Counted, so that a run which never got to something does not pass for a test of it. */
// clang-format off
#define TALLIES(X) \
    X(actions) X(kills) X(stops) X(cuts) X(reconnections) X(shm_channels) X(tcp_channels) X(tagged) X(truncated) \
    X(active) X(chunks) X(gets) X(atomics) X(landed_puts) X(cancelled_sends) X(cancelled_receives) X(forced_out) \
    X(failed) X(sleeps)
// clang-format on

struct ledger {
    uint64_t seed;
    atomic_int player_count, cuts_wanted;
    atomic_bool is_over;
    atomic_bool is_cut[MAX_PLAYERS][MAX_PLAYERS]; /* set by the player that cuts */
    struct {
#define DECLARE(name) atomic_int name;
        TALLIES(DECLARE)
#undef DECLARE
    } tally;
    struct account accounts[MAX_PLAYERS][MAX_PLAYERS][LINKS]; /* from, to */
    struct player players[MAX_PLAYERS];
};

extern struct ledger *ledger;

/* ---- dice.c: each process has its own sequence, which follows from the seed ---- */

void seed_dice(uint64_t seed);
uint64_t roll(uint64_t sides); /* from 0 to sides - 1 */
bool one_in(unsigned odds);
#define PICK(array) ((array)[roll(COUNT(array))])

extern const size_t class_limit[SIZE_CLASSES];
int roll_class(void);
size_t roll_length(int class);

/* ---- player.c ---- */

enum transports { ONLY_SHM, ONLY_TCP, MIXED, CHOICES_OF_TRANSPORTS };
_Noreturn void play(int player, enum transports transports);

#endif
