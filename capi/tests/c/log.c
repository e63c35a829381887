/* Logs as UCXX's macros do, with more arguments than there are registers. */
#include "check.h"
#include <errno.h>
#include <ucp/api/ucp.h>

void ucs_log_dispatch(const char *file, unsigned line, const char *function, ucs_log_level_t level,
                      ucs_log_component_config_t *component, const char *format, ...);

int main(void)
{
    ucs_log_component_config_t component = {UCS_LOG_LEVEL_DEBUG, "MINE", "*"};
    errno = EDOM;
    ucs_log_dispatch("/src/client.cpp", 42, __func__, UCS_LOG_LEVEL_DEBUG, &component, "%s %.1f %d %d %d %zu", "text",
                     2.5, 1, 2, 3, SIZE_MAX);
    CHECK(errno == EDOM);
    return 0;
}
