/* Where requests live: in the library's pool with a client area, or in the caller's memory. */
#include "harness.h"

enum { AREA = 72, MAX_SLOTS = 20000, GUARD = 64 };

/* Each client area holds a pattern, which changes at every use. */
static struct slot {
    void *area;
    uint64_t seed;
    bool cleaned;
} slots[MAX_SLOTS];
static int slot_count;

static struct slot *find_slot(void *area)
{
    for (int i = 0; i < slot_count; i++)
        if (slots[i].area == area && !slots[i].cleaned)
            return &slots[i];
    return NULL;
}

static void init_area(void *area)
{
    CHECK(!find_slot(area), "request_init ran twice on one slot");
    CHECK(slot_count < MAX_SLOTS, "requests are not reused");
    CHECK((uintptr_t)area % sizeof(void *) == 0, "the client area is misaligned");
    slots[slot_count] = (struct slot){area, (uintptr_t)area};
    fill(area, AREA, slots[slot_count++].seed);
}

static struct slot *intact_slot(void *area)
{
    struct slot *slot = find_slot(area);
    CHECK(slot, "a request had no request_init, or is past its request_cleanup");
    verify(area, AREA, slot->seed);
    return slot;
}

static void clean_area(void *area)
{
    intact_slot(area)->cleaned = true;
}

static void start_with_client_area(void)
{
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_REQUEST_SIZE | UCP_PARAM_FIELD_REQUEST_INIT |
                      UCP_PARAM_FIELD_REQUEST_CLEANUP,
        .features = UCP_FEATURE_TAG,
        .request_size = AREA,
        .request_init = init_area,
        .request_cleanup = clean_area,
    };
    open_worker_with(params, UCS_THREAD_MODE_SINGLE);
    exchange_addresses();
}

static void request_client_area(void)
{
    enum { ROUNDS = 20, AT_ONCE = 300 };
    static struct op ops[AT_ONCE];
    start_with_client_area();
    char *buffers = map_pages(AT_ONCE * 128 * KIB);
    for (int round = 0; round < ROUNDS; round++) {
        step("round %d", round);
        size_t length = sizes[round % 9];
        bool sending = round % 2 == rank; /* so that a slot serves both kinds of operation */
        if (sending)
            barrier();
        for (int i = 0; i < AT_ONCE; i++) {
            if (sending)
                post_sync_send(&ops[i], ep_to(1 - rank), buffers, length, i);
            else
                post_recv(&ops[i], buffers + i * 128 * KIB, length, i, EXACT_TAG);
            if (ops[i].request)
                fill(ops[i].request, AREA, ++intact_slot(ops[i].request)->seed);
        }
        if (!sending)
            barrier();
        for (int i = 0; i < AT_ONCE; i++)
            expect_ok(op_wait(&ops[i]), "operation");
    }
    CHECK(slot_count >= AT_ONCE && slot_count < ROUNDS * AT_ONCE / 2, "request_init ran %d times", slot_count);
    finish();
    for (int i = 0; i < slot_count; i++)
        CHECK(slots[i].cleaned, "slot %d of %d had no request_cleanup", i, slot_count);
}

/* As Open MPI's blocking calls do it. */
static void transfer_with_own_request(size_t length, enum arrival arrival, ucp_tag_t tag)
{
    size_t size = private_request_size();
    _Alignas(16) char stack[GUARD + size + GUARD];
    char *request = stack + GUARD + size;
    memset(stack, POISON, sizeof stack);
    fill(stack + GUARD, size, tag);

    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_REQUEST, .request = request};
    void *buffer = rank == 1 ? patterned(length, tag) : poisoned(length);
    ucp_tag_recv_info_t info;
    if (rank == 1) {
        barrier();
        ucs_status_ptr_t result = ucp_tag_send_nbx(ep_to(0), buffer, length, tag, &param);
        CHECK(!result || result == request, "the send returned %p", result);
        if (result)
            expect_ok(own_request_wait(request, NULL), "send");
    } else {
        before_recv(arrival, tag);
        ucp_tag_recv_nbx(worker, buffer, length, tag, EXACT_TAG, &param);
        after_recv(arrival);
        expect_ok(own_request_wait(request, &info), "receive");
        expect_pattern(buffer, &info, length, tag);
    }

    memset(stack + GUARD, POISON, size);
    barrier();
    progress_for(0.001);
    CHECK(untouched(stack, sizeof stack), "the library wrote beside the request, or into it after its completion");
    free(buffer);
}

static void request_on_stack(void)
{
    start_with_client_area();
    for_each_size_and_arrival(transfer_with_own_request);
    finish();
}

CASES({"request_client_area", request_client_area, 2, "one init and one cleanup a slot; the area survives reuse"},
      {"request_on_stack", request_on_stack, 2,
       "a caller's request reports through ucp_request_test, then is left alone"})
