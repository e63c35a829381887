/* Command line, process start-up and the watchdog. The runner never calls UCP.
 * Ranks are forked and then executed afresh, so they share no library state
 * and no address-space layout. The caller provides a private network, as its root. */
#include "harness.h"

#include <assert.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define DEFAULT_WATCHDOG_SECONDS 60

struct board *board;
int rank = -1, ranks;

/* The command that each rank is started under, such as valgrind with its options. It may have no words. */
static char **launcher;
static int launcher_words;

static struct {
    const struct test_case *cases;
    size_t count;
} tables[64];
static size_t table_count;

void register_cases(const struct test_case *cases, size_t count)
{
    assert(table_count < COUNT(tables));
    tables[table_count].cases = cases;
    tables[table_count++].count = count;
}

#define FOR_EACH_CASE(c) \
    for (size_t t = 0; t < table_count; t++) \
        for (const struct test_case *c = tables[t].cases; c < tables[t].cases + tables[t].count; c++)

static const struct test_case *find_case(const char *name)
{
    FOR_EACH_CASE(c)
        if (strcmp(c->name, name) == 0)
            return c;
    return NULL;
}

static void map_board(int fd)
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED) {
        perror("mmap");
        exit(2);
    }
}

/* ---- Namespaces ---- */

static void write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY);
    CHECK_SYS(fd >= 0 && write(fd, text, strlen(text)) >= 0);
    close(fd);
}

static void enter_user_namespace(void)
{
    char uid_map[32], gid_map[32];
    snprintf(uid_map, sizeof uid_map, "0 %u 1", geteuid());
    snprintf(gid_map, sizeof gid_map, "0 %u 1", getegid());
    CHECK_SYS(unshare(CLONE_NEWUSER) == 0);
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", uid_map);
    write_file("/proc/self/gid_map", gid_map);
}

static void mount_private_proc(void)
{
    CHECK_SYS(unshare(CLONE_NEWNS) == 0);
    CHECK_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
    CHECK_SYS(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
}

static void isolate(size_t shm_size)
{
    CHECK_SYS(unshare(CLONE_NEWIPC) == 0);
    mount_private_proc();

    char options[32] = "";
    if (shm_size)
        snprintf(options, sizeof options, "size=%zu", shm_size);
    CHECK_SYS(mount("tmpfs", "/dev/shm", "tmpfs", 0, options) == 0);
}

/* The child is killed when its parent goes away. */
static pid_t fork_child(bool new_pid_namespace)
{
    pid_t pid = new_pid_namespace ? syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0) : fork();
    CHECK_SYS(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

/* ---- Supervision ---- */

static _Noreturn void exec_rank(const char *name, char *index, char *board_fd)
{
    char program[PATH_MAX] = "/proc/self/exe";
    if (launcher_words > 0) /* to a launcher, that path would name the launcher itself */
        CHECK_SYS(realpath("/proc/self/exe", program));
    char *own[] = {program, "--rank", (char *)name, index, board_fd, NULL};
    char *words[launcher_words + COUNT(own)];
    memcpy(mempcpy(words, launcher, launcher_words * sizeof *words), own, sizeof own);
    if (launcher_words > 0) {
        execvp(words[0], words);
    } else {
        words[0] = "ucp-cases";
        execv(program, words);
    }
    fail("cannot set up: exec %s: %s", words[0], strerror(errno));
}

static void start_rank(const struct test_case *c, int index, int board_fd)
{
    pid_t pid = fork_child(c->flags & PID_NS_PER_RANK);
    if (pid > 0) {
        board->rank[index].pid = pid;
        return;
    }
    if (c->flags & PID_NS_PER_RANK)
        mount_private_proc();
    if (c->flags & IPC_NS_PER_RANK)
        CHECK_SYS(unshare(CLONE_NEWIPC) == 0);
    if (c->flags & USER_NS_PER_RANK)
        enter_user_namespace();

    char index_text[16], fd_text[16];
    snprintf(index_text, sizeof index_text, "%d", index);
    snprintf(fd_text, sizeof fd_text, "%d", board_fd);
    board->rank[index].launched = now();
    exec_rank(c->name, index_text, fd_text);
}

/* Returns whether the rank is still running; fails if it ended badly. */
static bool still_running(int index)
{
    int status;
    if (board->rank[index].gone)
        return false;
    if (waitpid(board->rank[index].pid, &status, WNOHANG) == 0)
        return true;

    const char *doing = board->rank[index].step;
    if (WIFSIGNALED(status))
        CHECK(WTERMSIG(status) == board->rank[index].allowed_kill, "rank %d died of SIG%s [%s]", index,
              sigabbrev_np(WTERMSIG(status)), doing);
    else
        CHECK(WEXITSTATUS(status) == 0, "rank %d exited with status %d [%s]", index, WEXITSTATUS(status), doing);
    board->rank[index].gone = true;
    return false;
}

static _Noreturn void report_hang(int limit)
{
    char states[MAX_RANKS * 140] = "";
    for (int i = 0; i < ranks; i++)
        if (!board->rank[i].gone)
            sprintf(states + strlen(states), " rank %d [%.119s]", i, board->rank[i].step);
    fail("hang, stopped after %d s:%s", limit, states);
}

/* Exiting from here, for any reason, takes the remaining ranks along. */
static _Noreturn void supervise(const struct test_case *c, int board_fd)
{
    const char *limit_text = getenv("CASE_TIMEOUT");
    int limit = limit_text ? atoi(limit_text) : DEFAULT_WATCHDOG_SECONDS;
    double deadline = now() + limit;

    if (c->flags & ISOLATED)
        isolate(c->shm_size);
    for (int i = 0; i < ranks; i++)
        for (int j = 0; j < i; j++) {
            int pair[2];
            CHECK_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0);
            board->socket[i][j] = pair[0];
            board->socket[j][i] = pair[1];
        }
    for (int i = 0; i < ranks; i++)
        start_rank(c, i, board_fd);

    for (;;) {
        int running = 0;
        for (int i = 0; i < ranks; i++)
            running += still_running(i);
        if (running == 0) {
            CHECK(board->transport_seen || (c->flags & NO_PEERS), "no endpoint reported a transport");
            _exit(0);
        }
        if (now() > deadline)
            report_hang(limit);
        usleep(2000);
    }
}

static int run_case(const struct test_case *c, const char *library, const char *transports)
{
    int board_fd = memfd_create("board", 0);
    if (board_fd < 0 || ftruncate(board_fd, sizeof *board) != 0) {
        perror("memfd");
        return 2;
    }
    map_board(board_fd);
    snprintf(board->library, sizeof board->library, "%s", library);
    snprintf(board->transports, sizeof board->transports, "%s", transports);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (fork_child(c->flags & ISOLATED) == 0)
            supervise(c, board_fd);
        int status;
        CHECK(wait(&status) > 0 && status == 0, "the watchdog process was lost");
        _exit(0);
    }
    while (wait(NULL) > 0) /* for every descendant, so the verdict is the last line */
        ;

    if (board->failed) {
        printf("%s: FAIL: %s\n", c->name, board->reason);
        return 1;
    }
    printf("%s: pass", c->name);
    const char *separator = ": ";
    for (int i = 0; i < ranks; i++)
        if (board->rank[i].note[0]) {
            printf("%s%s", separator, board->rank[i].note);
            separator = "; ";
        }
    printf("\n");
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "list") == 0) {
        FOR_EACH_CASE(c)
            printf("%-32s %s\n", c->name, c->summary);
        return 0;
    }

    bool is_rank = argc == 5 && strcmp(argv[1], "--rank") == 0;
    const struct test_case *c = is_rank ? find_case(argv[2]) : argc >= 4 ? find_case(argv[1]) : NULL;
    if (!c) {
        fprintf(stderr, "usage: ucp-cases list | NAME LIBRARY TRANSPORT[,TRANSPORT...] [LAUNCHER...]\n");
        return 2;
    }
    ranks = c->ranks;
    if (!is_rank) {
        launcher = argv + 4;
        launcher_words = argc - 4;
        return run_case(c, argv[2], argv[3]);
    }

    rank = atoi(argv[3]);
    map_board(atoi(argv[4]));
    setvbuf(stdout, NULL, _IOLBF, 0);
    is_case_thread = true;
    check_library();
    c->run();
    return 0;
}
