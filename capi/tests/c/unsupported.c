/* Calls that are not built fail in the way that their types allow, and the program goes on. */
#include "check.h"
#include <ucp/api/device/ucp_host.h>

int main(void)
{
    ucp_device_mem_list_params_t params = {0};
    ucp_device_local_mem_list_h list = NULL;
    int widened = ucp_device_local_mem_list_create(&params, &list);
    CHECK(widened == UCS_ERR_UNSUPPORTED);
    CHECK(ucp_device_get_mem_list_length(list) == 0);
    return 0;
}
