/* What the handlers of active messages are given, and in which order. Rank 0 receives. */
#include "typed.h"

enum { OLD_ID, NEW_ID, MAX_MESSAGES = 128 };
enum { EAGER = UCP_AM_SEND_FLAG_EAGER, RNDV = UCP_AM_SEND_FLAG_RNDV, REPLY = UCP_AM_SEND_FLAG_REPLY };

/* Both ranks make the same plan. A message's place in it seeds its header and its data. */
static struct message {
    unsigned id, flags;
    size_t header_length, length;
    enum layout layout;
    struct typed *memory;
    struct op op;
    void *kept;
    ucp_ep_h reply_ep;
} plan[MAX_MESSAGES];
static int planned, handled;

/* What the handler does with the data. */
static enum { FETCH, KEEP, DECLINE } habit;
static size_t alignment = 1;

static void add(unsigned id, unsigned flags, size_t header_length, size_t length, enum layout layout)
{
    CHECK(planned < MAX_MESSAGES, "the plan is too long");
    plan[planned++] = (struct message){id, flags, header_length, length, layout};
}

static ucp_request_param_t describe(ucp_request_param_t param, const struct message *message)
{
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    param.datatype = message->memory->datatype;
    return param;
}

static void fetch(int index, void *data)
{
    struct message *message = &plan[index];
    struct typed *to = message->memory = typed_poisoned(message->layout, message->length, index);
    ucp_request_param_t param = describe(length_recv_param(&message->op), message);
    op_started(&message->op, ucp_am_recv_data_nbx(worker, data, to->buffer, to->count, &param));
}

static ucs_status_t handle(unsigned id, void *data, size_t length, bool rendezvous, ucp_ep_h reply_ep)
{
    int index = handled++;
    struct message *message = &plan[index];
    CHECK(is_case_thread, "a handler ran on a thread of the library's");
    CHECK(index < planned && id == message->id && length == message->length, "message %d has id %u and %zu bytes",
          index, id, length);
    CHECK(!(message->flags & (rendezvous ? EAGER : RNDV)), "message %d went by the other protocol", index);
    CHECK(!reply_ep == !(message->flags & REPLY), "message %d has the reply endpoint %p", index, (void *)reply_ep);
    message->reply_ep = reply_ep;
    if (!rendezvous) {
        CHECK((uintptr_t)data % alignment == 0, "the data of message %d is at %p", index, data);
        verify(data, length, index);
    }
    if (habit == KEEP) {
        message->kept = data;
        return UCS_INPROGRESS;
    }
    if (habit == FETCH && rendezvous)
        fetch(index, data);
    return UCS_OK;
}

static ucs_status_t on_old(void *arg, void *data, size_t length, ucp_ep_h reply_ep, unsigned flags)
{
    CHECK(arg == plan && (flags & UCP_CB_PARAM_FLAG_DATA), "the older handler got a wrong argument or flags");
    return handle(OLD_ID, data, length, false, reply_ep);
}

static ucs_status_t on_new(void *arg, const void *header, size_t header_length, void *data, size_t length,
                           const ucp_am_recv_param_t *param)
{
    CHECK(arg == plan, "the handler got a wrong argument");
    CHECK(header_length == plan[handled].header_length, "message %d has a header of %zu", handled, header_length);
    verify(header, header_length, ~handled);
    return handle(NEW_ID, data, length, param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV,
                  param->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP ? param->reply_ep : NULL);
}

static void set_handler(ucp_am_recv_callback_t cb)
{
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG |
                      UCP_AM_HANDLER_PARAM_FIELD_FLAGS,
        .id = NEW_ID,
        .flags = UCP_AM_FLAG_WHOLE_MSG | UCP_AM_FLAG_PERSISTENT_DATA,
        .cb = cb,
        .arg = plan,
    };
    expect_ok(ucp_worker_set_am_recv_handler(worker, &handler), "setting the handler");
}

static void start_with_handlers(void)
{
    open_worker(UCP_FEATURE_AM | UCP_FEATURE_TAG, UCS_THREAD_MODE_SINGLE);
    if (alignment > 1) {
        ucp_worker_destroy(worker);
        ucp_worker_params_t params = {.field_mask = UCP_WORKER_PARAM_FIELD_AM_ALIGNMENT, .am_alignment = alignment};
        expect_ok(ucp_worker_create(context, &params, &worker), "ucp_worker_create");
    }
    expect_ok(ucp_worker_set_am_handler(worker, OLD_ID, on_old, plan, UCP_AM_FLAG_WHOLE_MSG), "setting the handler");
    set_handler(on_new);
    exchange_addresses();
}

static void ignore_completion(void *request, ucs_status_t status)
{
    (void)request, (void)status;
}

static ucs_status_ptr_t post(int index)
{
    struct message *message = &plan[index];
    struct typed *from = message->memory = typed_patterned(message->layout, message->length, index);
    if (message->id == OLD_ID)
        return ucp_am_send_nb(ep_to(0), OLD_ID, from->buffer, from->count, from->datatype, ignore_completion,
                              message->flags);
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = message->flags};
    param = describe(param, message);
    return ucp_am_send_nbx(ep_to(0), NEW_ID, patterned(message->header_length, ~index), message->header_length,
                           from->buffer, from->count, &param);
}

static void send_plan(void)
{
    ucs_status_ptr_t requests[MAX_MESSAGES];
    for (int i = 0; i < planned; i++)
        requests[i] = post(i);
    for (int i = 0; i < planned; i++) {
        step("sending message %d", i);
        expect_ok(request_wait(requests[i]), "send");
        typed_free(plan[i].memory);
    }
}

static void check_fetched(void)
{
    for (int i = 0; i < planned; i++) {
        if (!plan[i].memory)
            continue;
        step("fetching message %d", i);
        expect_ok(op_wait(&plan[i].op), "ucp_am_recv_data_nbx");
        CHECK(plan[i].op.info.length == plan[i].length, "fetched %zu bytes", plan[i].op.info.length);
        typed_verify(plan[i].memory, plan[i].length, i);
        typed_free(plan[i].memory);
    }
}

static void run_plan(void)
{
    if (rank == 1) {
        send_plan();
        return;
    }
    step("waiting for messages");
    while (handled < planned)
        progress();
    check_fetched();
}

static void add_mixture(unsigned flags)
{
    for (int i = 0; i < SIZE_COUNT; i++) {
        size_t length = sizes[i * 5 % SIZE_COUNT];
        add(NEW_ID, flags, i, length, CONTIGUOUS);
        add(OLD_ID, flags & REPLY, 0, length, CONTIGUOUS);
        add(NEW_ID, flags, 0, 8, CONTIGUOUS);
    }
}

static void am_order(void)
{
    start_with_handlers();
    add_mixture(0);
    add_mixture(EAGER);
    for (int i = 1; i < SIZE_COUNT; i++) {
        add(NEW_ID, RNDV, 8, sizes[i], CONTIGUOUS);
        add(OLD_ID, 0, 0, 1, CONTIGUOUS);
    }
    run_plan();
    finish();
}

static void am_headers(void)
{
    start_with_handlers();
    ucp_worker_attr_t attr = {.field_mask = UCP_WORKER_ATTR_FIELD_MAX_AM_HEADER};
    expect_ok(ucp_worker_query(worker, &attr), "ucp_worker_query");
    size_t most = attr.max_am_header;
    CHECK(most >= 8000, "MPICH needs headers of 8000 bytes, not %zu", most);
    if (rank == 1) {
        ucs_status_ptr_t result =
            ucp_am_send_nbx(ep_to(0), NEW_ID, poisoned(most + 1), most + 1, NULL, 0, &(ucp_request_param_t){0});
        expect(request_wait(result), UCS_ERR_INVALID_PARAM, "a header above the maximum");
    }
    const size_t lengths[] = {0, 1, 16, 17, 64, 65, 1900, 2000, 8000, most - 1, most};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        add(NEW_ID, 0, lengths[i], 0, CONTIGUOUS);
        add(NEW_ID, 0, lengths[i], 193, CONTIGUOUS);
        add(NEW_ID, EAGER, lengths[i], 70000, CONTIGUOUS);
        add(NEW_ID, RNDV, lengths[i], 70000, CONTIGUOUS);
    }
    run_plan();
    finish();
}

static void am_datatypes(void)
{
    start_with_handlers();
    for (enum layout layout = IOV; layout <= GENERIC; layout++)
        for (int i = 0; i < SIZE_COUNT; i++) {
            add(OLD_ID, 0, 0, sizes[i], layout);
            add(NEW_ID, EAGER, 24, sizes[i], layout);
            add(NEW_ID, sizes[i] ? RNDV : 0, 24, sizes[i], layout);
        }
    run_plan();
    finish();
}

static void keep_eager_data(void)
{
    habit = KEEP;
    start_with_handlers();
    add_mixture(EAGER);
    run_plan();
    /* Later traffic goes through whatever the messages came in. */
    swap_all_sizes(ep_to(1 - rank));
}

static void am_kept_until_released(void)
{
    keep_eager_data();
    for (int i = 0; rank == 0 && i < planned; i++) {
        verify(plan[i].kept, plan[i].length, i);
        ucp_am_data_release(worker, plan[i].kept);
    }
    finish();
}

static void am_aligned(void)
{
    alignment = 4096;
    keep_eager_data();
    /* The padding must not show in a copy. */
    for (int i = 0; rank == 0 && i < planned; i++)
        fetch(i, plan[i].kept);
    if (rank == 0)
        check_fetched();
    finish();
}

static void am_declined(void)
{
    start_with_handlers();
    habit = DECLINE;
    add(NEW_ID, RNDV, 8, 100, CONTIGUOUS);
    add(NEW_ID, RNDV, 8, MIB, GENERIC);
    run_plan();
    finish();
}

static void am_released_unfetched(void)
{
    start_with_handlers();
    habit = KEEP;
    add(NEW_ID, RNDV, 8, MIB, CONTIGUOUS);
    run_plan();
    if (rank == 0)
        ucp_am_data_release(worker, plan[0].kept);
    finish();
}

static void am_no_handler(void)
{
    start_with_handlers();
    set_handler(NULL);
    capture_output();
    barrier();
    if (rank == 1) {
        add(NEW_ID, EAGER, 8, 100, CONTIGUOUS);
        add(NEW_ID, RNDV, 8, MIB, CONTIGUOUS);
        expect_ok(request_wait(post(0)), "an eager send");
        CHECK(request_wait(post(1)) != UCS_OK, "data that nobody took was reported as sent");
        planned = 0;
    }
    add(OLD_ID, 0, 0, 100, CONTIGUOUS);
    run_plan();
    if (rank == 0)
        expect_output("id 1");
    finish();
}

static void reply(bool has_own_endpoint)
{
    start_with_handlers();
    ucp_ep_h own = has_own_endpoint ? ep_to(1 - rank) : NULL;
    barrier();
    add_mixture(REPLY);
    run_plan();
    for (int i = 0; rank == 0 && i < planned; i++)
        CHECK(plan[i].reply_ep == (own ? own : plan[0].reply_ep), "message %d has another reply endpoint", i);
    swap_all_sizes(rank == 0 ? plan[0].reply_ep : ep_to(0));
    if (rank == 0 && !own) {
        /* No endpoint is its partner, so the bytes could never be received. */
        ucs_status_ptr_t refused = ucp_stream_send_nbx(plan[0].reply_ep, "x", 1, &(ucp_request_param_t){0});
        expect(request_wait(refused), UCS_ERR_NOT_CONNECTED, "a stream send");
    }
    finish();
}

static void am_reply_by_own_endpoint(void)
{
    reply(true);
}

static void am_reply_without_endpoint(void)
{
    reply(false);
}

CASES({"am_order", am_order, 2, "handlers run in send order across both APIs and protocols"},
      {"am_headers", am_headers, 2, "headers up to the maximum arrive, a longer one is refused"},
      {"am_datatypes", am_datatypes, 2, "active messages carry iov and generic data"},
      {"am_kept_until_released", am_kept_until_released, 2, "kept data outlasts later traffic"},
      {"am_aligned", am_aligned, 2, "a handler's data has the worker's am_alignment"},
      {"am_declined", am_declined, 2, "not fetching rendezvous data completes its send"},
      {"am_released_unfetched", am_released_unfetched, 2, "so does releasing its descriptor"},
      {"am_no_handler", am_no_handler, 2, "a message with no handler is reported and blocks nothing"},
      {"am_reply_by_own_endpoint", am_reply_by_own_endpoint, 2, "the reply endpoint is the receiver's own"},
      {"am_reply_without_endpoint", am_reply_without_endpoint, 2, "or else one that leads back"})
