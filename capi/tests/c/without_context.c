/* The macros, data and calls that need no context. Valid as C and as C++, and true of UCX as well. */
#include "check.h"
#include <ucm/api/ucm.h>
#include <ucp/api/ucp.h>

static void status_pointers(void)
{
    int request;
    void *canceled = UCS_STATUS_PTR(UCS_ERR_CANCELED), *last = UCS_STATUS_PTR(UCS_ERR_LAST);
    CHECK(!UCS_PTR_IS_ERR(NULL) && !UCS_PTR_IS_PTR(NULL) && UCS_PTR_STATUS(NULL) == UCS_OK);
    CHECK(!UCS_PTR_IS_ERR(&request) && UCS_PTR_IS_PTR(&request) && UCS_PTR_STATUS(&request) == UCS_INPROGRESS);
    CHECK(UCS_PTR_IS_ERR(canceled) && !UCS_PTR_IS_PTR(canceled) && UCS_PTR_STATUS(canceled) == UCS_ERR_CANCELED);
    CHECK(UCS_PTR_IS_ERR(UCS_STATUS_PTR(UCS_ERR_NO_MESSAGE)));
    CHECK(UCS_PTR_IS_ERR(last) && !UCS_PTR_IS_PTR(last));
    CHECK(!UCS_PTR_IS_ERR(UCS_PTR_BYTE_OFFSET(last, -1)) && UCS_PTR_IS_PTR(UCS_PTR_BYTE_OFFSET(last, -1)));
    CHECK(UCS_IS_ENDPOINT_ERROR(UCS_ERR_ENDPOINT_TIMEOUT) && !UCS_IS_LINK_ERROR(UCS_ERR_ENDPOINT_TIMEOUT));
    CHECK(UCS_STATUS_IS_ERR(UCS_ERR_BUSY) && !UCS_STATUS_IS_ERR(UCS_INPROGRESS));
}

static void status_texts(void)
{
    CHECK_TEXT(ucs_status_string(UCS_OK), "Success");
    CHECK_TEXT(ucs_status_string(UCS_ERR_MESSAGE_TRUNCATED), "Message truncated");
    CHECK_TEXT(ucs_status_string(UCS_ERR_ENDPOINT_TIMEOUT), "Endpoint timeout");
    CHECK_TEXT(ucs_status_string(UCS_ERR_FIRST_LINK_FAILURE), "Unknown error -40");
    CHECK_TEXT(ucs_status_string((ucs_status_t)-128), "Unknown error -128");
    CHECK_TEXT(ucs_status_string((ucs_status_t)7), "Unknown error 7");
}

static void bits_and_datatypes(void)
{
    CHECK(UCS_BIT(40) == 0x10000000000 && UCS_MASK(3) == 7 && UCS_MASK(64) == UINT64_MAX);
    CHECK(ucp_dt_make_contig(1 << 30) == 0x200000000 && ucp_dt_make_iov() == 2);
}

static void cpu_sets(void)
{
    ucs_cpu_set_t set;
    memset(&set, 0xff, sizeof set);
    UCS_CPU_ZERO(&set);
    UCS_CPU_SET(UCS_CPU_SETSIZE, &set);
    CHECK(ucs_cpu_set_is_empty(&set));
    UCS_CPU_SET(65, &set);
    UCS_CPU_SET(1023, &set);
    CHECK(set.ucs_bits[1] == 2 && ucs_cpu_set_find_lcs(&set) == 65 && !ucs_cpu_set_is_empty(&set));
    UCS_CPU_CLR(65, &set);
    CHECK(!ucs_cpu_is_set(65, &set) && ucs_cpu_set_find_lcs(&set) == 1023);
}

static void names(void)
{
    CHECK_TEXT(ucs_memory_type_names[UCS_MEMORY_TYPE_CUDA_MANAGED], "cuda-managed");
    CHECK_TEXT(ucs_memory_type_names[UCS_MEMORY_TYPE_UNKNOWN], "unknown");
    CHECK_TEXT(ucs_thread_mode_names[UCS_THREAD_MODE_MULTI], "multi");
    CHECK_TEXT(ucs_async_mode_names[UCS_ASYNC_MODE_POLL], "poll");
}

static void version(void)
{
    unsigned major, minor, release;
    char text[32];
    ucp_get_version(&major, &minor, &release);
    CHECK(UCP_VERSION(major, minor) == UCP_API_VERSION);
    snprintf(text, sizeof text, "%u.%u.%u", major, minor, release);
    CHECK_TEXT(ucp_get_version_string(), text);
}

static void library_query(void)
{
    ucp_lib_attr_t attr = {0, UCS_THREAD_MODE_LAST};
    CHECK(ucp_lib_query(&attr) == UCS_OK && attr.max_thread_level == UCS_THREAD_MODE_LAST);
    attr.field_mask = UCP_LIB_ATTR_FIELD_MAX_THREAD_LEVEL;
    CHECK(ucp_lib_query(&attr) == UCS_OK && attr.max_thread_level == UCS_THREAD_MODE_MULTI);
}

static void memory_events(void)
{
    CHECK(ucm_test_events(UCM_EVENT_VM_UNMAPPED) == UCS_OK);
    CHECK(ucm_test_external_events(UCM_EVENT_VM_UNMAPPED) == UCS_OK);
    ucm_set_external_event(UCM_EVENT_VM_UNMAPPED);
    ucm_vm_munmap((void *)0x10000, 4096);
}

int main(void)
{
    status_pointers();
    status_texts();
    bits_and_datatypes();
    cpu_sets();
    names();
    version();
    library_query();
    memory_events();
    return 0;
}
