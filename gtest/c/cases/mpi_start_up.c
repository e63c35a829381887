/* What the MPIs ask for at start-up, even of a job that only sends tagged messages. */
#include "harness.h"

#include <ucm/api/ucm.h>

static ucs_status_t stray_old_message(void *arg, void *data, size_t length, ucp_ep_h reply_ep, unsigned flags)
{
    (void)arg, (void)data, (void)reply_ep, (void)flags;
    fail("a handler got %zu bytes that nobody sent it", length);
}

static ucs_status_t stray_message(void *arg, const void *header, size_t header_length, void *data, size_t length,
                                  const ucp_am_recv_param_t *param)
{
    (void)header, (void)header_length, (void)param;
    return stray_old_message(arg, data, length, NULL, 0);
}

static void mpich_start_up(void)
{
    open_worker(UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_AM, UCS_THREAD_MODE_SERIALIZED);
    expect_ok(ucp_worker_set_am_handler(worker, 0, stray_old_message, NULL, UCP_AM_FLAG_WHOLE_MSG),
              "ucp_worker_set_am_handler");
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB, .id = 1, .cb = stray_message};
    expect_ok(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");

    ucp_address_t *address;
    size_t length;
    expect_ok(ucp_worker_get_address(worker, &address, &length), "ucp_worker_get_address");
    CHECK(length <= 4096, "an address of %zu bytes is more than MPICH allows", length);
    side_send(1 - rank, address, length);
    ucp_worker_release_address(worker, address);
    side_recv(1 - rank, address_of[1 - rank].bytes, MAX_BLOB);

    swap_all_sizes(ep_to(1 - rank));
    finish();
}

static void unmap_as_open_mpi_does(int thread)
{
    (void)thread;
    void *pages = map_pages(MIB);
    ucm_vm_munmap(pages, MIB);
    CHECK_SYS(munmap(pages, MIB) == 0);
}

static void open_mpi_memory_events(void)
{
    ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
    start(UCP_FEATURE_TAG);
    swap_all_sizes(ep_to(1 - rank));
    run_threads(4, unmap_as_open_mpi_does);
    swap_all_sizes(ep_to(1 - rank));
    finish();
}

CASES({"mpich_start_up", mpich_start_up, 2, "a context with RMA and AM, and handlers of both kinds"},
      {"open_mpi_memory_events", open_mpi_memory_events, 2, "unmap events from the client, on any thread"})
