/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* Status codes, and the pointers that stand for either a status or a request. */

#ifndef RUCX_UCS_TYPE_STATUS_H
#define RUCX_UCS_TYPE_STATUS_H

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

/* The outcome of a call or an operation, in one byte. Failures are negative. */
typedef enum UCS_S_PACKED {
    UCS_OK = 0,
    UCS_INPROGRESS = 1,
    UCS_ERR_NO_MESSAGE = -1,
    UCS_ERR_NO_RESOURCE = -2,
    UCS_ERR_IO_ERROR = -3,
    UCS_ERR_NO_MEMORY = -4,
    UCS_ERR_INVALID_PARAM = -5,
    UCS_ERR_UNREACHABLE = -6,
    UCS_ERR_INVALID_ADDR = -7,
    UCS_ERR_NOT_IMPLEMENTED = -8,
    UCS_ERR_MESSAGE_TRUNCATED = -9,
    UCS_ERR_NO_PROGRESS = -10,
    UCS_ERR_BUFFER_TOO_SMALL = -11,
    UCS_ERR_NO_ELEM = -12,
    UCS_ERR_SOME_CONNECTS_FAILED = -13,
    UCS_ERR_NO_DEVICE = -14,
    UCS_ERR_BUSY = -15,
    UCS_ERR_CANCELED = -16,
    UCS_ERR_SHMEM_SEGMENT = -17,
    UCS_ERR_ALREADY_EXISTS = -18,
    UCS_ERR_OUT_OF_RANGE = -19,
    UCS_ERR_TIMED_OUT = -20,
    UCS_ERR_EXCEEDS_LIMIT = -21,
    UCS_ERR_UNSUPPORTED = -22,
    UCS_ERR_REJECTED = -23,
    UCS_ERR_NOT_CONNECTED = -24,
    UCS_ERR_CONNECTION_RESET = -25,
    UCS_ERR_FIRST_LINK_FAILURE = -40,
    UCS_ERR_LAST_LINK_FAILURE = -59,
    UCS_ERR_FIRST_ENDPOINT_FAILURE = -60,
    UCS_ERR_ENDPOINT_TIMEOUT = -80,
    UCS_ERR_LAST_ENDPOINT_FAILURE = -89,
    UCS_ERR_LAST = -100
} ucs_status_t;

/* NULL if the operation is complete, a negative status cast to a pointer if it failed, else its request. */
typedef void *ucs_status_ptr_t;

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

/* Describes a status in a static string. */
const char *ucs_status_string(ucs_status_t status);

END_C_DECLS

#endif
