/* Status codes, and the pointers that stand for either a status or a request. */

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

@types status

#define UCS_STATUS_IS_ERR(status) ((status) < UCS_OK)
#define UCS_IS_LINK_ERROR(status) (UCS_ERR_LAST_LINK_FAILURE <= (status) && (status) <= UCS_ERR_FIRST_LINK_FAILURE)
#define UCS_IS_ENDPOINT_ERROR(status) \
    (UCS_ERR_LAST_ENDPOINT_FAILURE <= (status) && (status) <= UCS_ERR_FIRST_ENDPOINT_FAILURE)

/* Whether a `ucs_status_ptr_t` is a failure, and whether it is a request. Each reads its argument once. */
#define UCS_PTR_IS_ERR(pointer) (~(uintptr_t)(pointer) < (uintptr_t)-UCS_ERR_LAST)
#define UCS_PTR_IS_PTR(pointer) (-(uintptr_t)(pointer) > (uintptr_t)-UCS_ERR_LAST)

/* From a status to a pointer and back. Only `UCS_PTR_STATUS` accepts a request, which is in progress. */
#define UCS_STATUS_PTR(status) ((ucs_status_ptr_t)(intptr_t)(status))
#define UCS_PTR_RAW_STATUS(pointer) ((ucs_status_t)(intptr_t)(pointer))
#define UCS_PTR_STATUS(pointer) (UCS_PTR_IS_PTR(pointer) ? UCS_INPROGRESS : UCS_PTR_RAW_STATUS(pointer))

@exports ucs_status_string

END_C_DECLS
