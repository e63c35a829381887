/* Messages too long for a 32-bit length or for one system call. Rank 0 receives. */
#include "harness.h"

static const size_t stride = 16 * MIB, mark = 64 * KIB;

static void transfer(char *buffer, size_t length)
{
    struct op op;
    barrier();
    step("moving %zu bytes", length);
    if (rank == 0) {
        post_recv(&op, buffer, length, 1, EXACT_TAG);
        expect_ok(op_wait(&op), "receive");
        expect_info(&op.info, length, 1);
    } else {
        post_send(&op, ep_to(0), buffer, length, 1);
        expect_ok(op_wait(&op), "send");
    }
}

/* Checks every byte. The source is zero except for one mark per stride, to save memory. */
static void tag_over_2gib(void)
{
    const size_t length = 2048 * MIB + stride + mark;
    start(UCP_FEATURE_TAG);
    step("preparing buffers");
    char *buffer = map_pages(length);
    if (rank == 0) {
        madvise(buffer, length, MADV_HUGEPAGE);
        memset(buffer, POISON, length);
    } else {
        for (size_t at = 0; at < length; at += stride)
            fill(buffer + at, mark, at);
    }
    transfer(buffer, length);
    const char *zeros = map_pages(stride);
    for (size_t at = 0; rank == 0 && at < length; at += stride) {
        verify(buffer + at, mark, at);
        CHECK(at + mark == length || memcmp(buffer + at + mark, zeros, stride - mark) == 0, "wrong data after byte %zu",
              at);
    }
    finish();
}

/* Each stride starts with a mark of its own memory. The rest of every stride is the same few pages. */
static char *map_sparse(size_t length)
{
    char *buffer = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int filler = memfd_create("filler", 0);
    CHECK_SYS(buffer != MAP_FAILED && filler >= 0 && ftruncate(filler, stride - mark) == 0);
    for (size_t at = 0; at < length; at += stride) {
        CHECK_SYS(mprotect(buffer + at, mark, PROT_READ | PROT_WRITE) == 0);
        if (at + mark < length)
            CHECK_SYS(mmap(buffer + at + mark, stride - mark, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_FIXED | MAP_POPULATE, filler, 0) != MAP_FAILED);
    }
    close(filler);
    return buffer;
}

static void tag_over_4gib(void)
{
    const size_t length = 4096 * MIB + stride + mark;
    start(UCP_FEATURE_TAG);
    step("preparing buffers");
    char *buffer = map_sparse(length);
    if (rank == 1) {
        for (size_t at = 0; at < length; at += stride)
            fill(buffer + at, mark, at);
        fill(buffer + mark, stride - mark, 1);
    }
    transfer(buffer, length);
    for (size_t at = 0; at < length; at += stride)
        verify(buffer + at, mark, at);
    verify(buffer + mark, stride - mark, 1);
    finish();
}

CASES({"tag_over_2gib", tag_over_2gib, 2, "a message above 2 GiB arrives intact"},
      {"tag_over_4gib", tag_over_4gib, 2, "a message above 4 GiB arrives, each part in its place"})
