/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* The kinds of memory that a buffer can be in. */

#ifndef RUCX_UCS_MEMORY_MEMORY_TYPE_H
#define RUCX_UCS_MEMORY_MEMORY_TYPE_H

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

/* Where a buffer lives. */
typedef enum ucs_memory_type {
    UCS_MEMORY_TYPE_HOST = 0,
    UCS_MEMORY_TYPE_CUDA = 1,
    UCS_MEMORY_TYPE_CUDA_MANAGED = 2,
    UCS_MEMORY_TYPE_ROCM = 3,
    UCS_MEMORY_TYPE_ROCM_MANAGED = 4,
    /* On the network adapter itself. */
    UCS_MEMORY_TYPE_RDMA = 5,
    UCS_MEMORY_TYPE_ZE_HOST = 6,
    UCS_MEMORY_TYPE_ZE_DEVICE = 7,
    UCS_MEMORY_TYPE_ZE_MANAGED = 8,
    UCS_MEMORY_TYPE_GAUDI = 9,
    UCS_MEMORY_TYPE_LAST = 10,
    /* Leaves it to the library to find out. */
    UCS_MEMORY_TYPE_UNKNOWN = UCS_MEMORY_TYPE_LAST
} ucs_memory_type_t;

/* One bit for each memory type that ordinary loads and stores can reach. */
#define UCS_MEMORY_TYPES_CPU_ACCESSIBLE \
    ((1 << UCS_MEMORY_TYPE_HOST) | (1 << UCS_MEMORY_TYPE_ROCM_MANAGED) | (1 << UCS_MEMORY_TYPE_ZE_HOST) | (1 << UCS_MEMORY_TYPE_ZE_MANAGED))

/* Properties of a range of memory. */
typedef enum ucs_mem_flags {
    UCS_MEM_FLAG_REGISTRABLE = 1 << 0
} ucs_mem_flags_t;

/* The head of a loop that sets `type` to each known memory type. */
#define ucs_memory_type_for_each(type) \
    for ((type) = UCS_MEMORY_TYPE_HOST; (type) != UCS_MEMORY_TYPE_LAST; (type) = (ucs_memory_type_t)((type) + 1))

/* The name of each `ucs_memory_type_t`, then NULL. */
extern const char *ucs_memory_type_names[];

/* A few words on each `ucs_memory_type_t`. */
extern const char *ucs_memory_type_descs[];

END_C_DECLS

#endif
