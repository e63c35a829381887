/* Mapped memory and its keys. Rank 0 owns the memory. */
#include "harness.h"

#include <sys/resource.h>

static ucs_status_t map(void *address, size_t length, unsigned flags, ucp_mem_h *handle)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = address,
        .length = length,
        .flags = flags,
    };
    return ucp_mem_map(context, &params, handle);
}

/* Maps, checks the length and type that a query reports, and returns its address. */
static char *mapped_address(void *address, size_t length, unsigned flags)
{
    ucp_mem_h handle;
    ucp_mem_attr_t attr = {.field_mask =
                               UCP_MEM_ATTR_FIELD_ADDRESS | UCP_MEM_ATTR_FIELD_LENGTH | UCP_MEM_ATTR_FIELD_MEM_TYPE};
    expect_ok(map(address, length, flags, &handle), "ucp_mem_map");
    expect_ok(ucp_mem_query(handle, &attr), "ucp_mem_query");
    CHECK(attr.length == length && attr.mem_type == UCS_MEMORY_TYPE_HOST, "%zu bytes of type %d", attr.length,
          attr.mem_type);
    fill(attr.address, length, 1);
    expect_ok(ucp_mem_unmap(context, handle), "ucp_mem_unmap");
    return attr.address;
}

static void memory_map(void)
{
    static char in_data[100];
    char on_stack[100], *pages = map_pages(MIB), *places[] = {in_data, on_stack, pages + 1};
    start(RMA_FEATURES);
    for (size_t i = 0; i < COUNT(places); i++)
        CHECK(mapped_address(places[i], 100, 0) == places[i], "the address changed");
    CHECK(mapped_address(NULL, MIB, UCP_MEM_MAP_ALLOCATE), "an allocation has no address");
    CHECK(!mapped_address(NULL, 0, UCP_MEM_MAP_ALLOCATE), "an empty allocation has an address");
    CHECK(mapped_address(pages, MIB, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED) == pages, "a fixed allocation moved");
    finish();
}

static void memory_bad_parameters(void)
{
    ucp_mem_h handle;
    char *pages = map_pages(MIB);
    start(RMA_FEATURES);
    expect(map(NULL, 8, 0, &handle), UCS_ERR_INVALID_PARAM, "a null address");
    expect(map(pages, 8, UCP_MEM_MAP_FIXED, &handle), UCS_ERR_INVALID_PARAM, "FIXED without ALLOCATE");
    expect(map(pages + 1, 8, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED, &handle), UCS_ERR_INVALID_PARAM,
           "FIXED inside a page");
    expect(ucp_mem_map(context, &(ucp_mem_map_params_t){0}, &handle), UCS_ERR_INVALID_PARAM, "no length");
    finish();
}

static void memory_advise(void)
{
    start(RMA_FEATURES);
    struct region region = register_region(map_pages(MIB), MIB);
    ucp_mem_advise_params_t params = {
        .field_mask =
            UCP_MEM_ADVISE_PARAM_FIELD_ADDRESS | UCP_MEM_ADVISE_PARAM_FIELD_LENGTH | UCP_MEM_ADVISE_PARAM_FIELD_ADVICE,
        .address = region.base + 4 * KIB,
        .length = MIB - 4 * KIB,
        .advice = UCP_MADV_WILLNEED,
    };
    expect_ok(ucp_mem_advise(context, region.handle, &params), "advice within the region");
    params.length++;
    expect(ucp_mem_advise(context, region.handle, &params), UCS_ERR_INVALID_PARAM, "advice past its end");
    finish();
}

static void memory_print_info(void)
{
    start(RMA_FEATURES);
    capture_output();
    ucp_mem_print_info("4m", context, stdout);
    expect_output("UCP memory allocation");
    finish();
}

static void memory_outnumbers_descriptors(void)
{
    enum { DESCRIPTORS = 128 };
    start(RMA_FEATURES);
    CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}) == 0);
    for (int i = 0; i < 3 * DESCRIPTORS; i++) {
        char bytes[64];
        struct window window = open_window(sizeof bytes, true, ANY_ACCESS);
        fill(bytes, sizeof bytes, i);
        if (rank == 1)
            expect_ok(put(ep_to(0), bytes, sizeof bytes, window.remote, 0), "put");
        barrier();
        if (rank == 0)
            verify(window.region.base, sizeof bytes, i);
    }
    finish();
}

static ucp_rkey_h own_key(struct region region)
{
    void *packed;
    size_t length;
    ucp_rkey_h key;
    expect_ok(ucp_memh_pack(region.handle, &(ucp_memh_pack_params_t){0}, &packed, &length), "ucp_memh_pack");
    expect_ok(ucp_ep_rkey_unpack(ep_to(rank), packed, &key), "ucp_ep_rkey_unpack");
    ucp_memh_buffer_release(packed, &(ucp_memh_buffer_release_params_t){0});
    return key;
}

static int compare(ucp_rkey_h first, ucp_rkey_h second)
{
    int order;
    expect_ok(ucp_rkey_compare(worker, first, second, &(ucp_rkey_compare_params_t){0}, &order), "ucp_rkey_compare");
    return order;
}

static void key_compare(void)
{
    start(RMA_FEATURES);
    struct region region = register_region(NULL, KIB);
    ucp_rkey_h first = own_key(region), twin = own_key(region), other = own_key(register_region(NULL, KIB));
    CHECK(compare(first, twin) == 0, "keys to one region differ");
    CHECK(compare(first, other) * compare(other, twin) < 0, "keys to two regions have no order");
    ucp_rkey_destroy(first);
    ucp_rkey_destroy(twin);
    ucp_rkey_destroy(other);
    finish();
}

static void key_of_empty_region(void)
{
    start(RMA_FEATURES);
    struct remote empty = {own_key(register_region(NULL, 0))};
    expect_ok(put(ep_to(0), "", 0, empty, 0), "an empty put");
    CHECK(put(ep_to(0), "x", 1, empty, 0) != UCS_OK, "an empty region took a byte");
    ucp_rkey_destroy(empty.key);
    finish();
}

static void key_damaged(void)
{
    static struct blob packed;
    start(RMA_FEATURES);
    if (rank == 0) {
        publish_region(register_region(NULL, KIB), 1);
    } else {
        ucp_rkey_h key;
        receive_packed_key(0, &packed);
        capture_output();
        for (size_t bit = 0; bit < 8 * packed.length; bit++) {
            step("bit %zu", bit);
            packed.bytes[bit / 8] ^= 1 << bit % 8;
            expect(ucp_ep_rkey_unpack(ep_to(0), packed.bytes, &key), UCS_ERR_INVALID_PARAM, "a damaged key");
            expect_output("damaged");
            packed.bytes[bit / 8] ^= 1 << bit % 8;
        }
        expect_ok(ucp_ep_rkey_unpack(ep_to(0), packed.bytes, &key), "the intact key");
        ucp_rkey_destroy(key);
    }
    finish();
}

static void key_pointer(void)
{
    start(RMA_FEATURES);
    struct window window = open_window(MIB, true, ANY_ACCESS);
    bool is_mapped = !uses_transport(ep_to(1 - rank), "tcp");
    if (rank == 1) {
        void *local;
        ucs_status_t status = ucp_rkey_ptr(window.remote.key, window.remote.base + 100, &local);
        expect(status, is_mapped ? UCS_OK : UCS_ERR_UNREACHABLE, "ucp_rkey_ptr");
        if (is_mapped)
            fill(local, MIB - 100, 1);
        CHECK(ucp_rkey_ptr(window.remote.key, window.remote.base + MIB + 1, &local) != UCS_OK,
              "a pointer past the end");
    }
    barrier();
    if (rank == 0 && is_mapped)
        verify(window.region.base + 100, MIB - 100, 1);
    close_window(window);
    finish();
}

CASES({"memory_map", memory_map, 1, "any memory can be mapped or allocated, and a query says where", NO_PEERS},
      {"memory_bad_parameters", memory_bad_parameters, 1, "impossible mappings are refused", NO_PEERS},
      {"memory_advise", memory_advise, 1, "advice has to stay within its region", NO_PEERS},
      {"memory_print_info", memory_print_info, 1, "an allocation can be described", NO_PEERS},
      {"memory_outnumbers_descriptors", memory_outnumbers_descriptors, 2, "allocations outlast the descriptor limit"},
      {"key_compare", key_compare, 1, "keys sort, and only those to one region are equal", NO_PEERS},
      {"key_of_empty_region", key_of_empty_region, 1, "an empty region has a key, to nothing", NO_PEERS},
      {"key_damaged", key_damaged, 2, "a key with any bit flipped is refused"},
      {"key_pointer", key_pointer, 2, "ucp_rkey_ptr reaches allocated memory over shm only"})
