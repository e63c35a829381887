/* The kinds of memory that a buffer can be in. */

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

@types memory_type

/* The head of a loop that sets `type` to each known memory type. */
#define ucs_memory_type_for_each(type) \
    for ((type) = UCS_MEMORY_TYPE_HOST; (type) != UCS_MEMORY_TYPE_LAST; (type) = (ucs_memory_type_t)((type) + 1))

@exports ucs_memory_type_names ucs_memory_type_descs

END_C_DECLS
