/* Registered memory and one-sided access to it. */
#include "harness.h"

struct region register_region(void *base, size_t length)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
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
