/* See typed.h. */
#include "typed.h"

#include <sys/param.h>

enum { IOV_GAP = 3 };

const char *const layout_name[LAYOUTS] = {"contiguous", "iov", "generic"};

/* ---- The generic datatype. The buffer and the state are both the struct typed. ---- */

static void *start_unpack(void *arg, void *buffer, size_t count)
{
    struct typed *typed = buffer;
    CHECK(is_case_thread, "a datatype was started on a thread of the library's");
    CHECK(arg == typed && count == typed->count, "a datatype was started with the wrong context or count");
    CHECK(typed->starts++ == 0, "a datatype was started twice");
    return typed;
}

static void *start_pack(void *arg, const void *buffer, size_t count)
{
    return start_unpack(arg, (void *)buffer, count);
}

static struct typed *open_state(void *state)
{
    struct typed *typed = state;
    CHECK(is_case_thread, "a datatype was used on a thread of the library's");
    CHECK(typed->finishes == 0, "a datatype was used after its finish");
    return typed;
}

static size_t packed_size(void *state)
{
    return open_state(state)->length;
}

static size_t pack(void *state, size_t offset, void *to, size_t room)
{
    struct typed *typed = open_state(state);
    CHECK(offset <= typed->length, "pack was asked for offset %zu of %zu", offset, typed->length);
    size_t length = typed->length - offset;
    room = MIN(room, typed->pack_limit);
    if (length > room)
        length = room - room % typed->element;
    for (size_t i = 0; i < length; i++)
        ((char *)to)[i] = typed->memory[2 * (offset + i)];
    return length;
}

static ucs_status_t unpack(void *state, size_t offset, const void *from, size_t length)
{
    struct typed *typed = open_state(state);
    CHECK(offset + length <= typed->length, "unpack was given bytes past the end");
    if (offset + length > typed->unpack_limit)
        return UCS_ERR_MESSAGE_TRUNCATED;
    CHECK(offset == typed->unpacked, "unpack was given offset %zu, not %zu", offset, typed->unpacked);
    CHECK(offset % typed->element == 0, "a piece starts at %zu, where pack made no cut", offset);
    for (size_t i = 0; i < length; i++)
        typed->memory[2 * (offset + i)] = ((const char *)from)[i];
    typed->unpacked += length;
    return UCS_OK;
}

static void finish_state(void *state)
{
    open_state(state)->finishes++;
}

static void describe_generic(struct typed *typed)
{
    ucp_generic_dt_ops_t ops = {start_pack, start_unpack, packed_size, pack, unpack, finish_state};
    expect_ok(ucp_dt_create_generic(&ops, typed, &typed->datatype), "ucp_dt_create_generic");
    explicit_bzero(&ops, sizeof ops); /* MPICH's table is on the stack too */
    typed->buffer = typed;
    typed->count = typed->length;
}

/* ---- The other two ---- */

/* Random cuts, with empty entries at both ends and two in a row in the middle. */
static void describe_iov(struct typed *typed, uint64_t seed)
{
    const size_t count = COUNT(typed->entries);
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        bool empty = i == 0 || i == 4 || i == 5 || i == count - 1;
        size_t left = typed->length - done;
        size_t length = empty ? 0 : i == count - 2 ? left : next_random(&seed) % (left / 2 + 1);
        typed->entries[i] = (ucp_dt_iov_t){i == 4 ? NULL : typed->memory + done + i * IOV_GAP, length};
        done += length;
    }
    typed->datatype = ucp_dt_make_iov();
    typed->buffer = typed->entries;
    typed->count = count;
}

static void describe_contiguous(struct typed *typed)
{
    size_t element = typed->length % 4 ? 1 : 4;
    typed->datatype = ucp_dt_make_contig(element);
    typed->buffer = typed->memory;
    typed->count = typed->length / element;
}

/* ---- Any layout ---- */

struct typed *typed_poisoned(enum layout layout, size_t length, uint64_t seed)
{
    struct typed *typed = poisoned(sizeof *typed);
    *typed = (struct typed){
        .layout = layout, .length = length, .element = 1, .pack_limit = SIZE_MAX, .unpack_limit = SIZE_MAX};
    typed->memory_length = (layout == GENERIC ? 2 : 1) * length + COUNT(typed->entries) * IOV_GAP;
    typed->memory = poisoned(typed->memory_length);
    if (layout == CONTIGUOUS)
        describe_contiguous(typed);
    else if (layout == IOV)
        describe_iov(typed, seed);
    else
        describe_generic(typed);
    return typed;
}

/* Writes the first `length` bytes of the tag's pattern into `memory`, laid out as `typed` is. */
static void lay_out(const struct typed *typed, char *memory, size_t length, ucp_tag_t tag)
{
    char *bytes = patterned(length, tag);
    if (typed->layout == CONTIGUOUS) {
        memcpy(memory, bytes, length);
    } else if (typed->layout == GENERIC) {
        for (size_t i = 0; i < length; i++)
            memory[2 * i] = bytes[i];
    } else {
        for (size_t i = 0, done = 0; done < length; done += typed->entries[i++].length)
            memcpy(memory + done + i * IOV_GAP, bytes + done, MIN(typed->entries[i].length, length - done));
    }
    free(bytes);
}

struct typed *typed_patterned(enum layout layout, size_t length, ucp_tag_t tag)
{
    struct typed *typed = typed_poisoned(layout, length, ~tag);
    lay_out(typed, typed->memory, length, tag);
    return typed;
}

void typed_verify(struct typed *typed, size_t length, ucp_tag_t tag)
{
    char *wanted = poisoned(typed->memory_length);
    lay_out(typed, wanted, length, tag);
    CHECK(memcmp(typed->memory, wanted, typed->memory_length) == 0, "wrong data in the %s buffer or its gaps",
          layout_name[typed->layout]);
    free(wanted);
}

void typed_free(struct typed *typed)
{
    if (typed->layout == GENERIC)
        CHECK(typed->starts == 1 && typed->finishes == 1, "%d starts and %d finishes", typed->starts, typed->finishes);
    if (typed->layout != IOV)
        ucp_dt_destroy(typed->datatype); /* the MPIs pass it contiguous types too */
    free(typed->memory);
    free(typed);
}

ucp_request_param_t with_datatype(ucp_request_param_t param, const struct typed *typed)
{
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    param.datatype = typed->datatype;
    return param;
}

ucs_status_t typed_send(struct typed *typed, ucp_ep_h ep, ucp_tag_t tag)
{
    struct op op;
    ucp_request_param_t param = with_datatype(send_param(&op), typed);
    return op_finish(&op, ucp_tag_send_nbx(ep, typed->buffer, typed->count, tag, &param));
}

void typed_post_recv(struct op *op, struct typed *typed, ucp_tag_t tag)
{
    ucp_request_param_t param = with_datatype(tag_recv_param(op), typed);
    op_started(op, ucp_tag_recv_nbx(worker, typed->buffer, typed->count, tag, EXACT_TAG, &param));
}
