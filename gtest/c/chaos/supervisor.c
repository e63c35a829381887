/* One round of chaos: starts the players, kills, stops and replaces them, and has their TCP links cut.
 * The harness runs it as a case of one rank. It makes no UCP call, so a forked player starts with a fresh library. */
#include "ledger.h"

#include <sys/mount.h>
#include <sys/wait.h>

#define DEADLINE_SECONDS 30
/* Longer than the 2 s in which a death must be noticed. One seed in a hundred has such a stop. */
#define LONG_STOP_SECONDS 2.2

struct ledger *ledger;

static struct seat {
    pid_t pid; /* zero while it is empty */
    int player;
    double continue_at; /* zero unless it is stopped */
} seats[MAX_RANKS];
static int seat_count;
static enum transports transports;
static double deadline;

static void fill_seat(struct seat *seat)
{
    *seat = (struct seat){.player = ledger->player_count++};
    CHECK_SYS((seat->pid = fork()) >= 0);
    if (seat->pid == 0) {
        rank = seat - seats;
        play(seat->player, transports);
    }
}

static void describe_players(void)
{
    for (int i = 0; i < ledger->player_count; i++) {
        const struct player *player = &ledger->players[i];
        printf("player %d%s: %s\n", i, player->is_killed ? " (killed)" : "", player->settings);
        for (int peer = 0; peer < MAX_PLAYERS; peer++)
            if (ledger->is_cut[i][peer])
                printf("  it cut its link to player %d\n", peer);
    }
    for (int i = 0; i < seat_count; i++)
        if (seats[i].pid)
            printf("rank %d is player %d [%.119s]\n", i, seats[i].player, board->rank[i].step);
}

/* Lets a moment pass. Returns how many players are left. */
static int watch(void)
{
    usleep(50 + roll(300));
    int left = 0;
    for (struct seat *seat = seats; seat < seats + seat_count; seat++) {
        int status;
        if (seat->pid && waitpid(seat->pid, &status, WNOHANG) > 0) {
            if (status != 0 || ledger->players[seat->player].stage != HAS_FINISHED) {
                describe_players();
                fail("player %d ended with wait status %#x", seat->player, status);
            }
            seat->pid = 0;
        }
        if (!seat->pid)
            continue;
        left++;
        if (seat->continue_at && now() > seat->continue_at) {
            CHECK_SYS(kill(seat->pid, SIGCONT) == 0);
            seat->continue_at = 0;
        }
        if (ledger->cuts_wanted > 0 && ledger->players[seat->player].stage == PLAYING && one_in(seat_count))
            CHECK_SYS(kill(seat->pid, CUT_SIGNAL) == 0);
    }
    if (now() > deadline) {
        describe_players();
        fail("hang, stopped after %d s", DEADLINE_SECONDS);
    }
    return left;
}

static void watch_for_actions(int count)
{
    int end = ledger->tally.actions + count;
    /* The players may have run out of actions, or all wait for one that is stopped. */
    double give_up = now() + 0.5;
    do
        watch();
    while (ledger->tally.actions < end && now() < give_up);
}

static void stop_player(struct seat *seat, double seconds)
{
    CHECK_SYS(kill(seat->pid, SIGSTOP) == 0);
    if (seat->continue_at < now() + seconds)
        seat->continue_at = now() + seconds;
    ledger->tally.stops++;
}

static void replace_player(struct seat *seat)
{
    int status;
    ledger->players[seat->player].is_killed = true;
    CHECK_SYS(kill(seat->pid, SIGKILL) == 0 && waitpid(seat->pid, &status, 0) > 0);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "player %d ended with wait status %#x", seat->player,
          status);
    seat->pid = 0;
    ledger->tally.kills++;
    if (one_in(2))
        watch_for_actions(100);
    fill_seat(seat);
}

static void make_trouble(void)
{
    bool is_harmless = one_in(8); /* then no error at all has an excuse */
    struct seat *seat = seats;
    for (int events = 3 + roll(4); events > 0; events--) {
        /* Trouble that follows at once meets a new player while it connects, or a stopped one. */
        if (one_in(4)) {
            for (int moments = roll(12); moments > 0; moments--)
                watch();
        } else {
            watch_for_actions(100 + roll(700));
            seat = &seats[roll(seat_count)];
        }
        int choice = is_harmless ? 0 : roll(transports == ONLY_SHM ? 2 : 3);
        if (choice == 2)
            ledger->cuts_wanted++;
        else if (choice == 1 && ledger->player_count < MAX_PLAYERS)
            replace_player(seat);
        else
            stop_player(seat, roll(30) * 1e-3);
    }
    if (ledger->seed % 100 == 7)
        stop_player(seat, LONG_STOP_SECONDS);
    watch_for_actions(200 + roll(800));
}

/* Every folder that a library might put a file in is then /tmp or /dev/shm, and both are empty. */
static void empty_the_folders(void)
{
    CHECK_SYS(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0 && chdir("/tmp") == 0);
    const char *names[] = {"HOME", "TMPDIR", "XDG_RUNTIME_DIR"};
    for (size_t i = 0; i < COUNT(names); i++)
        CHECK_SYS(setenv(names[i], "/tmp", 1) == 0);
}

static void round_of_chaos(void)
{
    rank = -1; /* the ranks are the players' seats from here on */
    const char *seed = getenv("CHAOS_SEED");
    CHECK(seed, "set CHAOS_SEED to a number");
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK_SYS(ledger != MAP_FAILED);
    ledger->seed = strtoull(seed, NULL, 10);
    seed_dice(ledger->seed << 8);
    transports = ledger->seed % CHOICES_OF_TRANSPORTS;
    deadline = now() + DEADLINE_SECONDS;
    empty_the_folders();

    seat_count = 3 + roll(2);
    for (int i = 0; i < seat_count; i++)
        fill_seat(&seats[i]);
    make_trouble();
    ledger->is_over = true;
    while (watch() > 0)
        ;
    CHECK(count_entries("/tmp") + count_entries("/dev/shm") == 0, "a file is left in /tmp or /dev/shm");

#define PRINT(name) printf(" %s=%d", #name, ledger->tally.name);
    printf("tally:");
    TALLIES(PRINT)
    printf("\n");
}

CASES({"chaos", round_of_chaos, 1, "all operations, amid deaths, stops and cut links", ISOLATED})
