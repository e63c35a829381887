/* Ranks and threads keeping in step, outside UCP. */
#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

void progress(void)
{
    static _Thread_local unsigned idle_calls;
    if (worker && ucp_worker_progress(worker))
        idle_calls = 0;
    else if (++idle_calls > 200)
        usleep(50);
    else if (idle_calls > 20)
        sched_yield();
}

void progress_for(double seconds)
{
    for (double end = now() + seconds; now() < end;)
        progress();
}

void side_send(int peer, const void *data, size_t length)
{
    CHECK_SYS(send(board->socket[rank][peer], data, length, 0) == (ssize_t)length);
}

size_t side_recv(int peer, void *data, size_t capacity)
{
    ssize_t length;
    while ((length = recv(board->socket[rank][peer], data, capacity, MSG_DONTWAIT)) < 0)
        progress();
    return length;
}

static void nap(void)
{
    usleep(200);
}

static void meet(void (*while_waiting)(void))
{
    int reached = ++board->rank[rank].barriers;
    for (int i = 0; i < ranks; i++)
        while (board->rank[i].barriers < reached && !board->rank[i].gone)
            while_waiting();
}

void barrier(void)
{
    meet(progress);
}

void barrier_without_progress(void)
{
    meet(nap);
}

void kill_rank(int victim)
{
    board->rank[victim].allowed_kill = SIGKILL;
    CHECK_SYS(board->rank[victim].pid > 0 && kill(board->rank[victim].pid, SIGKILL) == 0);
    while (!board->rank[victim].gone)
        usleep(1000);
}

void stop_rank(int victim)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", board->rank[victim].pid);
    CHECK_SYS(kill(board->rank[victim].pid, SIGSTOP) == 0);
    while (state != 'T') {
        usleep(1000);
        FILE *file = fopen(path, "r");
        CHECK_SYS(file && fscanf(file, "%*d %*s %c", &state) == 1);
        fclose(file);
    }
}

void continue_rank(int victim)
{
    CHECK_SYS(kill(board->rank[victim].pid, SIGCONT) == 0);
}

void sleep_until_killed(void)
{
    for (;;)
        pause();
}

_Thread_local bool is_case_thread;

struct thread {
    pthread_t handle;
    void (*body)(int);
    int index;
};

static void *thread_main(void *arg)
{
    struct thread *thread = arg;
    is_case_thread = true;
    thread->body(thread->index);
    return NULL;
}

void run_threads(int count, void (*body)(int))
{
    struct thread threads[count];
    for (int i = 0; i < count; i++) {
        threads[i] = (struct thread){.body = body, .index = i};
        CHECK_SYS(pthread_create(&threads[i].handle, NULL, thread_main, &threads[i]) == 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i].handle, NULL);
}
