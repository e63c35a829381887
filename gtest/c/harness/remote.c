/* Registered memory and one-sided access to it. */
#include "harness.h"

static struct region register_for(void *base, size_t length, unsigned access)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS |
                      UCP_MEM_MAP_PARAM_FIELD_PROT,
        .prot = access | UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_LOCAL_WRITE,
        .address = base,
        .length = length,
        .flags = base ? 0 : UCP_MEM_MAP_ALLOCATE,
    };
    ucp_mem_h handle;
    expect_ok(ucp_mem_map(context, &params, &handle), "ucp_mem_map");
    ucp_mem_attr_t attr = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    expect_ok(ucp_mem_query(handle, &attr), "ucp_mem_query");
    return (struct region){handle, base ? base : attr.address};
}

struct region register_region(void *base, size_t length)
{
    return register_for(base, length, ANY_ACCESS);
}

void publish_region(struct region region, int peer)
{
    void *packed;
    size_t length;
    expect_ok(ucp_rkey_pack(context, region.handle, &packed, &length), "ucp_rkey_pack");
    side_send(peer, &region.base, sizeof region.base);
    side_send(peer, packed, length);
    ucp_rkey_buffer_release(packed);
}

uint64_t receive_packed_key(int peer, struct blob *key)
{
    uint64_t base;
    side_recv(peer, &base, sizeof base);
    key->length = side_recv(peer, key->bytes, MAX_BLOB);
    return base;
}

struct remote import_region(int peer)
{
    static struct blob packed;
    struct remote remote = {.base = receive_packed_key(peer, &packed)};
    expect_ok(ucp_ep_rkey_unpack(ep_to(peer), packed.bytes, &remote.key), "ucp_ep_rkey_unpack");
    return remote;
}

/* Returns once the data is in the target's memory. */
ucs_status_t put(ucp_ep_h ep, const void *from, size_t length, struct remote to, size_t offset)
{
    struct op op;
    ucp_request_param_t param = send_param(&op);
    ucs_status_t status = op_finish(&op, ucp_put_nbx(ep, from, length, to.base + offset, to.key, &param));
    return status == UCS_OK ? flush_ep(ep) : status;
}

ucs_status_t get(ucp_ep_h ep, void *to, size_t length, struct remote from, size_t offset)
{
    struct op op;
    ucp_request_param_t param = send_param(&op);
    return op_finish(&op, ucp_get_nbx(ep, to, length, from.base + offset, from.key, &param));
}

void post_put(struct op *op, const void *from, size_t length, struct remote to, size_t offset)
{
    ucp_request_param_t param = send_param(op);
    op_started(op, ucp_put_nbx(ep_to(0), from, length, to.base + offset, to.key, &param));
}

void post_get(struct op *op, void *to, size_t length, struct remote from, size_t offset)
{
    ucp_request_param_t param = send_param(op);
    op_started(op, ucp_get_nbx(ep_to(0), to, length, from.base + offset, from.key, &param));
}

ucs_status_t fetch_add(struct remote word, size_t offset, uint64_t amount, uint64_t *old)
{
    struct op op;
    ucp_request_param_t param = send_param(&op);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER;
    param.datatype = ucp_dt_make_contig(sizeof amount);
    param.reply_buffer = old;
    return op_finish(&op,
                     ucp_atomic_op_nbx(ep_to(0), UCP_ATOMIC_OP_ADD, &amount, 1, word.base + offset, word.key, &param));
}

const char *kind_of_memory(bool allocated)
{
    return allocated ? "library-allocated memory" : "application memory";
}

struct window open_window(size_t length, bool allocated, unsigned access)
{
    step("%s", kind_of_memory(allocated));
    if (rank == 1)
        return (struct window){.remote = import_region(0)};
    struct region region = register_for(allocated ? NULL : map_pages(length), length, access);
    memset(region.base, POISON, length);
    publish_region(region, 1);
    return (struct window){.region = region};
}

void close_window(struct window window)
{
    barrier();
    if (rank == 0)
        expect_ok(ucp_mem_unmap(context, window.region.handle), "ucp_mem_unmap");
    else
        ucp_rkey_destroy(window.remote.key);
}

void for_each_kind_of_memory(size_t length, void (*body)(struct window window))
{
    for (int allocated = 0; allocated < 2; allocated++) {
        struct window window = open_window(length, allocated, ANY_ACCESS);
        body(window);
        close_window(window);
    }
}
