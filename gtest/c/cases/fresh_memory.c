/* Receiving into memory that nobody has written. The other cases poison theirs, so memcheck takes it as defined. */
#include "harness.h"

static void direct_copy_into_fresh_memory(void)
{
    const size_t length = 4 * MIB;
    CHECK_SYS(setenv("UCX_RNDV_SCHEME", "get_zcopy", 1) == 0);
    start(UCP_FEATURE_TAG);
    for (ucp_tag_t tag = 1; tag <= 4; tag++) {
        if (rank == 1) {
            send_pattern(ep_to(0), length, tag);
            continue;
        }
        struct op op;
        void *buffer = malloc(length);
        await_probe(tag, 0, &op.info);
        post_recv(&op, buffer, length, tag, EXACT_TAG);
        usleep(20000); /* leaves the copying to the sender */
        expect_ok(op_wait(&op), "receive");
        expect_pattern(buffer, &op.info, length, tag);
        free(buffer);
    }
    finish();
}

CASES({"direct_copy_into_fresh_memory", direct_copy_into_fresh_memory, 2,
       "bytes that the sender writes count as initialised under valgrind"})
