/* Settings. */
#include "harness.h"

#include <netinet/tcp.h>

/* Starts the library with one variable set and checks that its output
 * mentions `mistake`. Returns the status of start-up. */
static ucs_status_t start_with_mistake(const char *variable, const char *value, const char *mistake)
{
    step("%s=%s", variable, value);
    setenv(variable, value, 1);
    capture_output();

    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    ucs_status_t status = ucp_init(&params, NULL, &context);
    if (status == UCS_OK)
        status = ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker);

    expect_output(mistake);
    return status;
}

static void config_typos(void)
{
    const char *chosen = getenv("UCX_TLS");
    char list[256];
    snprintf(list, sizeof list, "%s,tpc", chosen ? chosen : "self");
    if (rank == 0)
        CHECK(start_with_mistake("UCX_TLS", "tpc", "tpc") != UCS_OK, "start-up succeeded");
    else if (rank == 1)
        start_with_mistake("UCX_TLS", list, "tpc");
    else if (rank == 2)
        start_with_mistake("UCX_RNDV_TRESH", "1024", "UCX_RNDV_TRESH");
    else
        CHECK(start_with_mistake("UCX_RNDV_THRESH", "lots", "RNDV_THRESH") != UCS_OK, "start-up succeeded");
}

/* Counts the established connections in a table of /proc/net whose line holds `address`. */
static int count_connections(const char *table, const char *address)
{
    FILE *file = fopen(table, "r");
    CHECK_SYS(file != NULL);
    char line[256];
    int count = 0;
    for (unsigned state; fgets(line, sizeof line, file);)
        count += sscanf(line, "%*s %*s %*s %x", &state) == 1 && state == TCP_ESTABLISHED && strstr(line, address);
    fclose(file);
    return count;
}

static void tcp_ipv6_only(void)
{
    char loopback[33]; /* as the kernel prints it */
    snprintf(loopback, sizeof loopback, "%024X%08X", 0, htonl(1));
    setenv("UCX_TCP_AF_PRIO", "inet6", 1);
    start(UCP_FEATURE_TAG);
    swap_all_sizes(ep_to(1 - rank));
    step("inspecting the connections");
    CHECK(count_connections("/proc/net/tcp6", loopback) > 0, "no connection uses ::1");
    CHECK(count_connections("/proc/net/tcp", "") == 0, "a connection uses IPv4");
    finish();
}

CASES({"config_typos", config_typos, 4, "a misspelt transport, variable or value is named", NO_PEERS},
      {"tcp_ipv6_only", tcp_ipv6_only, 2, "UCX_TCP_AF_PRIO=inet6 keeps TCP on IPv6"})
