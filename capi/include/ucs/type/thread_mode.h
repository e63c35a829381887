/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* How many threads may use an object. */

#ifndef RUCX_UCS_TYPE_THREAD_MODE_H
#define RUCX_UCS_TYPE_THREAD_MODE_H

#include <ucs/sys/compiler_def.h>

BEGIN_C_DECLS

/* How threads share a context or a worker. */
typedef enum {
    /* Only the thread that created it. */
    UCS_THREAD_MODE_SINGLE = 0,
    /* Any thread, one at a time. */
    UCS_THREAD_MODE_SERIALIZED = 1,
    /* Any number of threads at once. */
    UCS_THREAD_MODE_MULTI = 2,
    UCS_THREAD_MODE_LAST = 3
} ucs_thread_mode_t;

/* The name of each `ucs_thread_mode_t`. */
extern const char *ucs_thread_mode_names[];

END_C_DECLS

#endif
