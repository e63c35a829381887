/* Proof that a case ran on the library and the transport that it was meant for. */
#include "harness.h"

#include <dlfcn.h>

void check_library(void)
{
    Dl_info symbol;
    char path[PATH_MAX];
    CHECK_SYS(dladdr(dlsym(RTLD_DEFAULT, "ucp_worker_progress"), &symbol) && realpath(symbol.dli_fname, path));
    CHECK(strcmp(path, board->library) == 0, "UCP comes from %s", path);
}

static bool is_listed(const char *name, const char *list)
{
    char padded_name[64], padded_list[128];
    snprintf(padded_name, sizeof padded_name, ",%s,", name);
    snprintf(padded_list, sizeof padded_list, ",%s,", list);
    return strstr(padded_list, padded_name);
}

enum { MAX_LANES = 16 };

static unsigned query_lanes(ucp_ep_h ep, ucp_transport_entry_t lanes[MAX_LANES])
{
    ucp_ep_attr_t attr = {.field_mask = UCP_EP_ATTR_FIELD_TRANSPORTS, .transports = {lanes, MAX_LANES, sizeof *lanes}};
    expect_ok(ucp_ep_query(ep, &attr), "ucp_ep_query");
    return attr.transports.num_entries;
}

bool uses_transport(ucp_ep_h ep, const char *name)
{
    ucp_transport_entry_t lanes[MAX_LANES];
    for (unsigned i = query_lanes(ep, lanes); i-- > 0;)
        if (strcmp(lanes[i].transport_name, name) == 0)
            return true;
    return false;
}

void check_transport(ucp_ep_h ep)
{
    ucp_transport_entry_t lanes[MAX_LANES];
    for (unsigned i = query_lanes(ep, lanes); i-- > 0;) {
        const char *name = lanes[i].transport_name;
        CHECK(is_listed(name, board->transports), "an endpoint uses %s, not %s", name, board->transports);
        board->transport_seen = true;
    }
}
