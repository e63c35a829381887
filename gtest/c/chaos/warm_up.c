/* Has the library allocate now what it allocates once for the whole process, so that it is not taken for a leak.
 * That includes what a thread needs the first time that it has to sleep on a lock. */
#include "player.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

static atomic_bool lock_is_held, main_thread_wants_lock;

static bool main_thread_sleeps(void)
{
    char text[512] = "";
    int fd = open("/proc/self/stat", O_RDONLY);
    CHECK_SYS(fd >= 0 && read(fd, text, sizeof text - 1) > 0);
    close(fd);
    return strstr(text, ") S ");
}

static void hold_lock(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info, void *arg)
{
    (void)status, (void)info, (void)arg;
    lock_is_held = true;
    while (!main_thread_wants_lock || !main_thread_sleeps())
        sched_yield();
    ucp_request_free(request);
}

static void *run_a_callback(void *arg)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK, .cb.recv = hold_lock};
    ucp_request_cancel(worker, ucp_tag_recv_nbx(worker, NULL, 0, 0, 0, &param));
    while (!lock_is_held)
        ucp_worker_progress(worker);
    return arg;
}

void warm_up(uint64_t features)
{
    open_worker(features, UCS_THREAD_MODE_MULTI);
    step("warming up");
    pthread_t thread;
    CHECK_SYS(pthread_create(&thread, NULL, run_a_callback, NULL) == 0);
    while (!lock_is_held)
        sched_yield();
    main_thread_wants_lock = true;
    ucp_worker_progress(worker);
    pthread_join(thread, NULL);

    open_memory();
    close_memory();
    close_worker();
}
