/* Every call that puts, gets or applies an atomic, and their order. Rank 0 owns the memory. */
#include "typed.h"

enum form { NBX, NB, NBI, BLOCKING, FORMS };

/* The older callback has no argument of ours. */
static struct op older;

static void on_done(void *request, ucs_status_t status)
{
    (void)request;
    op_complete(&older, status);
}

static ucs_status_t flushed(ucs_status_t status)
{
    return UCS_STATUS_IS_ERR(status) ? status : flush_ep(ep_to(0));
}

static ucs_status_t put_by(enum form form, const void *from, size_t length, struct remote to)
{
    older = (struct op){0};
    switch (form) {
    case NBX: return put(ep_to(0), from, length, to, 0);
    case NB: return flushed(op_finish(&older, ucp_put_nb(ep_to(0), from, length, to.base, to.key, on_done)));
    case NBI: return flushed(ucp_put_nbi(ep_to(0), from, length, to.base, to.key));
    default: return flushed(ucp_put(ep_to(0), from, length, to.base, to.key));
    }
}

static ucs_status_t get_by(enum form form, void *to, size_t length, struct remote from)
{
    older = (struct op){0};
    switch (form) {
    case NBX: return get(ep_to(0), to, length, from, 0);
    case NB: return op_finish(&older, ucp_get_nb(ep_to(0), to, length, from.base, from.key, on_done));
    case NBI: return flushed(ucp_get_nbi(ep_to(0), to, length, from.base, from.key));
    default: return ucp_get(ep_to(0), to, length, from.base, from.key);
    }
}

static void round_trip_in_each_form(struct window window)
{
    for (int i = 0; i < SIZE_COUNT * FORMS; i++) {
        size_t length = sizes[i / FORMS];
        step("%zu bytes in form %d", length, i % FORMS);
        if (rank == 1) {
            char *source = patterned(length, i), *copy = poisoned(length + 1);
            expect_ok(put_by(i % FORMS, source, length, window.remote), "put");
            expect_ok(get_by(i % FORMS, copy, length, window.remote), "get");
            verify(copy, length, i);
            CHECK(untouched(copy + length, 1), "a get wrote past its end");
            free(source), free(copy);
        }
        barrier();
        if (rank == 0) {
            verify(window.region.base, length, i);
            CHECK(untouched(window.region.base + length, 1), "a put wrote past its end");
        }
        barrier();
    }
}

static void rma_forms(void)
{
    start(RMA_FEATURES);
    for_each_kind_of_memory(MAX_SIZE + 1, round_trip_in_each_form);
    finish();
}

static void round_trip_in_each_layout(struct window window)
{
    for (int i = LAYOUTS; rank == 1 && i < SIZE_COUNT * LAYOUTS; i++) {
        struct op op;
        struct remote at = window.remote;
        size_t length = sizes[i / LAYOUTS];
        struct typed *source = typed_patterned(i % LAYOUTS, length, i),
                     *copy = typed_poisoned((i + 1) % LAYOUTS, length, i);
        step("%zu bytes from %s to %s", length, layout_name[source->layout], layout_name[copy->layout]);
        ucp_request_param_t param = with_datatype(send_param(&op), source);
        expect_ok(
            flushed(op_finish(&op, ucp_put_nbx(ep_to(0), source->buffer, source->count, at.base, at.key, &param))),
            "put");
        param = with_datatype(send_param(&op), copy);
        expect_ok(op_finish(&op, ucp_get_nbx(ep_to(0), copy->buffer, copy->count, at.base, at.key, &param)), "get");
        typed_verify(copy, length, i);
        typed_free(source), typed_free(copy);
    }
}

static void rma_datatypes(void)
{
    start(RMA_FEATURES);
    for_each_kind_of_memory(MAX_SIZE, round_trip_in_each_layout);
    finish();
}

static void put_immediately(struct window window)
{
    ucp_request_param_t param = {.op_attr_mask = UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL};
    if (rank == 1) {
        ucs_status_t status;
        void *data = patterned(8, 1);
        while ((status = UCS_PTR_STATUS(ucp_put_nbx(ep_to(0), data, 8, window.remote.base, window.remote.key,
                                                    &param))) == UCS_ERR_NO_RESOURCE)
            progress();
        expect_ok(status, "an immediate put");
        expect_ok(flush_ep(ep_to(0)), "flush");
    }
    barrier();
    if (rank == 0)
        verify(window.region.base, 8, 1);
}

static void put_immediate(void)
{
    start(RMA_FEATURES);
    for_each_kind_of_memory(8, put_immediately);
    finish();
}

static void rma_empty_without_key(void)
{
    char byte;
    start(RMA_FEATURES);
    for (enum form form = 0; rank == 1 && form < FORMS; form++) {
        expect_ok(put_by(form, &byte, 0, (struct remote){0}), "an empty put");
        expect_ok(get_by(form, &byte, 0, (struct remote){0}), "an empty get");
    }
    finish();
}

/* Each call has to find what the one before it left. */
#define BLOCKING_ATOMICS(bits, at, key) \
    do { \
        uint##bits##_t old, top = (uint##bits##_t)1 << (bits - 1); \
        expect_ok(ucp_atomic_swap##bits(ep_to(0), top, at, key, &old), "swap"); \
        CHECK(untouched(&old, sizeof old), "swap fetched the wrong value"); \
        expect_ok(flushed(ucp_atomic_add##bits(ep_to(0), 3, at, key)), "add"); \
        expect_ok(ucp_atomic_fadd##bits(ep_to(0), 4, at, key, &old), "fadd"); \
        CHECK(old == top + 3, "swap or add is wrong"); \
        expect_ok(ucp_atomic_cswap##bits(ep_to(0), 7, 1, at, key, &old), "cswap"); \
        expect_ok(ucp_atomic_cswap##bits(ep_to(0), top + 7, 9, at, key, &old), "cswap"); \
        CHECK(old == top + 7, "fadd is wrong, or cswap ignored a mismatch"); \
        expect_ok(ucp_atomic_fadd##bits(ep_to(0), 0, at, key, &old), "fadd"); \
        CHECK(old == 9, "cswap ignored a match"); \
    } while (0)

static void apply_older_atomics(struct window window)
{
    static const struct {
        int opcode;
        uint64_t operand, result;
    } posts[] = {{UCP_ATOMIC_POST_OP_ADD, 3, 12},
                 {UCP_ATOMIC_POST_OP_AND, 6, 4},
                 {UCP_ATOMIC_POST_OP_OR, 5, 5},
                 {UCP_ATOMIC_POST_OP_XOR, 12, 9}},
      fetches[] = {{UCP_ATOMIC_FETCH_OP_FADD, 3, 12},
                   {UCP_ATOMIC_FETCH_OP_FAND, 6, 4},
                   {UCP_ATOMIC_FETCH_OP_FOR, 5, 5},
                   {UCP_ATOMIC_FETCH_OP_FXOR, 12, 9}};
    if (rank == 0)
        return;
    struct remote at = window.remote;
    BLOCKING_ATOMICS(32, at.base + 8, at.key);
    BLOCKING_ATOMICS(64, at.base, at.key);
    uint64_t old, found;
    for (size_t i = 0; i < COUNT(posts); i++) {
        expect_ok(flushed(ucp_atomic_post(ep_to(0), posts[i].opcode, posts[i].operand, 8, at.base, at.key)), "post");
        expect_ok(get(ep_to(0), &found, 8, at, 0), "get");
        CHECK(found == posts[i].result, "posted atomic %zu left %lu", i, found);
    }
    for (size_t i = 0; i < COUNT(fetches); i++) {
        older = (struct op){0};
        expect_ok(op_finish(&older, ucp_atomic_fetch_nb(ep_to(0), fetches[i].opcode, fetches[i].operand, &old, 8,
                                                        at.base, at.key, on_done)),
                  "fetch");
        CHECK(old == found, "atomic %zu fetched %lu", i, old);
        expect_ok(get(ep_to(0), &found, 8, at, 0), "get");
        CHECK(found == fetches[i].result, "fetching atomic %zu left %lu", i, found);
    }
}

static void atomic_older_forms(void)
{
    start(RMA_FEATURES);
    for_each_kind_of_memory(16, apply_older_atomics);
    finish();
}

/* Whoever sees the flag must see the data, whichever kind of memory each is in. */
static void rma_fence(void)
{
    start(RMA_FEATURES);
    for (int kinds = 0; kinds < 4; kinds++) {
        struct window data = open_window(MAX_SIZE, kinds & 1, ANY_ACCESS), flag = open_window(8, kinds & 2, ANY_ACCESS);
        for (uint64_t round = 0; round < 2 * SIZE_COUNT; round++) {
            size_t length = sizes[round / 2];
            step("%zu bytes in %s, flag in %s", length, kind_of_memory(kinds & 1), kind_of_memory(kinds & 2));
            if (rank == 1) {
                struct op op;
                void *source = patterned(length, round);
                post_put(&op, source, length, data.remote, 0);
                expect_ok(ucp_worker_fence(worker), "ucp_worker_fence");
                struct remote at = flag.remote;
                expect_ok(flushed(round % 2 ? ucp_atomic_add64(ep_to(0), 1, at.base, at.key)
                                            : ucp_put_nbi(ep_to(0), &round, 8, at.base, at.key)),
                          "the flag");
                expect_ok(op_wait(&op), "put");
                free(source);
            } else {
                while (atomic_load((_Atomic uint64_t *)flag.region.base) != round) {
                    ucp_worker_wait_mem(worker, flag.region.base);
                    progress();
                }
                verify(data.region.base, length, round);
            }
            barrier();
        }
        close_window(data), close_window(flag);
    }
    finish();
}

CASES({"rma_forms", rma_forms, 2, "every form of put and get moves exactly its bytes"},
      {"rma_datatypes", rma_datatypes, 2, "puts and gets take iov and generic data"},
      {"put_immediate", put_immediate, 2, "a put that insists on completing at once gets its turn"},
      {"rma_empty_without_key", rma_empty_without_key, 2, "an empty put or get needs no key"},
      {"atomic_older_forms", atomic_older_forms, 2, "the deprecated atomics compute what they say"},
      {"rma_fence", rma_fence, 2, "a fence orders across sizes and kinds of memory"})
