/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* What the host prepares so that GPU kernels can communicate. */

#ifndef RUCX_UCP_API_DEVICE_UCP_HOST_H
#define RUCX_UCP_API_DEVICE_UCP_HOST_H

#include <ucp/api/ucp_def.h>

BEGIN_C_DECLS

/* The fields of `ucp_device_mem_list_elem_t`. */
enum ucp_device_mem_list_elem_field {
    UCP_DEVICE_MEM_LIST_ELEM_FIELD_MEMH = 1 << 0,
    UCP_DEVICE_MEM_LIST_ELEM_FIELD_RKEY = 1 << 1,
    UCP_DEVICE_MEM_LIST_ELEM_FIELD_LOCAL_ADDR = 1 << 2,
    UCP_DEVICE_MEM_LIST_ELEM_FIELD_REMOTE_ADDR = 1 << 3,
    UCP_DEVICE_MEM_LIST_ELEM_FIELD_LENGTH = 1 << 4,
    UCP_DEVICE_MEM_LIST_ELEM_FIELD_EP = 1 << 5
};

/* One buffer of a list. */
typedef struct ucp_device_mem_list_elem {
    /* Which fields are set: bits of `ucp_device_mem_list_elem_field`. */
    uint64_t field_mask;
    /* The mapping of a local buffer. */
    ucp_mem_h memh;
    /* The start of a local buffer. */
    void *local_addr;
    /* The size in bytes. */
    size_t length;
    /* The start of a remote buffer. */
    uint64_t remote_addr;
    /* The key to a remote buffer. */
    ucp_rkey_h rkey;
    /* The way to a remote buffer. */
    ucp_ep_h ep;
} ucp_device_mem_list_elem_t;

/* The fields of `ucp_device_mem_list_params_t`. */
enum ucp_device_mem_list_params_field {
    UCP_DEVICE_MEM_LIST_PARAMS_FIELD_ELEMENTS = 1 << 0,
    UCP_DEVICE_MEM_LIST_PARAMS_FIELD_ELEMENT_SIZE = 1 << 1,
    UCP_DEVICE_MEM_LIST_PARAMS_FIELD_NUM_ELEMENTS = 1 << 2,
    UCP_DEVICE_MEM_LIST_PARAMS_FIELD_WORKER = 1 << 3
};

/* The buffers of a new list. */
typedef struct ucp_device_mem_list_params {
    /* Which fields are set: bits of `ucp_device_mem_list_params_field`. */
    uint64_t field_mask;
    /* The size of an element as the caller was compiled. */
    size_t element_size;
    /* How many there are. */
    size_t num_elements;
    /* The worker that will use them. */
    ucp_worker_h worker;
    /* The first element. */
    const ucp_device_mem_list_elem_t *elements;
} ucp_device_mem_list_params_t;

/* The fields of `ucp_device_counter_params_t`. */
enum ucp_device_counter_params_field {
    UCP_DEVICE_COUNTER_PARAMS_FIELD_MEM_TYPE = 1 << 0,
    UCP_DEVICE_COUNTER_PARAMS_FIELD_MEMH = 1 << 1
};

/* The memory that holds a counter. */
typedef struct ucp_device_counter_params {
    /* Which fields are set: bits of `ucp_device_counter_params_field`. */
    uint64_t field_mask;
    /* Where it lives. */
    ucs_memory_type_t mem_type;
    /* Its mapping. */
    ucp_mem_h memh;
} ucp_device_counter_params_t;

/* Creates a list of local buffers. */
ucs_status_t ucp_device_local_mem_list_create(const ucp_device_mem_list_params_t *params,
    ucp_device_local_mem_list_h *mem_list_h);

/* Creates a list of remote buffers. */
ucs_status_t ucp_device_remote_mem_list_create(const ucp_device_mem_list_params_t *params,
    ucp_device_remote_mem_list_h *mem_list_h);

/* How many buffers a list of either kind holds. */
uint32_t ucp_device_get_mem_list_length(const void *mem_list_h);

/* Frees a list of either kind. */
void ucp_device_mem_list_release(void *mem_list_h);

/* Sets up a counter that kernels can raise. */
ucs_status_t ucp_device_counter_init(ucp_worker_h worker, const ucp_device_counter_params_t *params, void *counter_ptr);

/* Reads such a counter from the host. */
uint64_t ucp_device_counter_read(ucp_worker_h worker, const ucp_device_counter_params_t *params, void *counter_ptr);

END_C_DECLS

#endif
