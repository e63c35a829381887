/* Accesses that a key does not allow. Rank 0 owns the memory. */
#include "harness.h"

static const size_t lengths[] = {8, 4097, MIB};

/* Either the operation or the next flush has to fail. */
static void expect_refusal(ucs_status_t status, const char *what)
{
    CHECK(UCS_STATUS_IS_ERR(status) || flush_ep(ep_to(0)) != UCS_OK, "%s was not refused", what);
}

static void refuse_put(struct remote to, size_t offset, size_t length)
{
    void *source = patterned(length, 1);
    CHECK(put(ep_to(0), source, length, to, offset) != UCS_OK, "a put of %zu bytes was not refused", length);
    free(source);
}

static void refuse_gets(struct remote from, size_t offset, size_t length)
{
    void *target = patterned(length, 1);
    CHECK(get(ep_to(0), target, length, from, offset) != UCS_OK, "a get of %zu bytes was not refused", length);
    flush_ep(ep_to(0)); /* it may repeat that failure, which would hide a miss of the next */
    expect_refusal(ucp_get_nbi(ep_to(0), target, length, from.base + offset, from.key), "ucp_get_nbi");
    verify(target, length, 1);
    free(target);
}

static void refuse_atomics(struct remote word, size_t offset)
{
    uint64_t old = 7;
    CHECK(fetch_add(word, offset, 1, &old) != UCS_OK && old == 7, "a fetch-add was not refused");
    flush_ep(ep_to(0));
    expect_refusal(ucp_atomic_add64(ep_to(0), 1, word.base + offset, word.key), "a posted add");
}

static void expect_untouched(struct window window)
{
    barrier();
    CHECK(rank != 0 || untouched(window.region.base, MIB), "the memory has changed");
}

static void reach_outside(struct window window)
{
    for (size_t i = 0; rank == 1 && i < COUNT(lengths); i++) {
        const size_t offsets[] = {-1, MIB - lengths[i] + 1, -window.remote.base - 4};
        for (size_t j = 0; j < COUNT(offsets); j++) {
            refuse_put(window.remote, offsets[j], lengths[i]);
            refuse_gets(window.remote, offsets[j], lengths[i]);
        }
    }
    if (rank == 1) {
        refuse_atomics(window.remote, MIB);
        refuse_atomics(window.remote, -8);
        refuse_atomics(window.remote, 4); /* inside, but not aligned */
    }
    expect_untouched(window);
}

static void rma_bounds(void)
{
    start(RMA_FEATURES);
    for_each_kind_of_memory(MIB, reach_outside);
    finish();
}

static void rma_permissions(void)
{
    start(RMA_FEATURES);
    for (int allocated = 0; allocated < 2; allocated++) {
        struct window readable = open_window(MIB, allocated, UCP_MEM_MAP_PROT_REMOTE_READ);
        struct window writable = open_window(MIB, allocated, UCP_MEM_MAP_PROT_REMOTE_WRITE);
        for (size_t i = 0; rank == 1 && i < COUNT(lengths); i++) {
            refuse_put(readable.remote, 0, lengths[i]);
            refuse_gets(writable.remote, 0, lengths[i]);
            refuse_atomics(readable.remote, 0);
            refuse_atomics(writable.remote, 0);
            void *copy = patterned(lengths[i], 1);
            expect_ok(get(ep_to(0), copy, lengths[i], readable.remote, 0), "a permitted get");
            expect_ok(put(ep_to(0), copy, lengths[i], writable.remote, 0), "a permitted put");
            free(copy);
        }
        expect_untouched(readable), expect_untouched(writable);
        close_window(readable), close_window(writable);
    }
    finish();
}

static void rma_after_unmap(void)
{
    start(RMA_FEATURES);
    for (int allocated = 0; allocated < 2; allocated++) {
        struct window window = open_window(MIB, allocated, ANY_ACCESS);
        if (rank == 1) /* whatever the owner caches is now warm */
            expect_ok(get(ep_to(0), poisoned(MIB), MIB, window.remote, 0), "get");
        barrier();
        if (rank == 0)
            expect_ok(ucp_mem_unmap(context, window.region.handle), "ucp_mem_unmap");
        barrier();
        for (size_t i = 0; rank == 1 && i < COUNT(lengths); i++) {
            refuse_put(window.remote, 0, lengths[i]);
            refuse_gets(window.remote, 0, lengths[i]);
            refuse_atomics(window.remote, 0);
        }
        if (!allocated)
            expect_untouched(window);
        if (rank == 1)
            ucp_rkey_destroy(window.remote.key);
    }
    finish();
}

CASES({"rma_bounds", rma_bounds, 2, "an access across either end of a region fails, memory intact"},
      {"rma_permissions", rma_permissions, 2, "a key allows only what its region was mapped for"},
      {"rma_after_unmap", rma_after_unmap, 2, "a key dies with its mapping"})
