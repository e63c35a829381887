/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* Memory events, by which a program keeps cached registrations from outliving their pages. */

#ifndef RUCX_UCM_API_UCM_H
#define RUCX_UCM_API_UCM_H

#include <stdio.h>
#include <sys/types.h>
#include <ucs/config/types.h>
#include <ucs/memory/memory_type.h>
#include <ucs/type/status.h>

BEGIN_C_DECLS

/* The events that can be watched or reported. */
typedef enum ucm_event_type {
    UCM_EVENT_NONE = 0,
    UCM_EVENT_MMAP = 1 << 0,
    UCM_EVENT_MUNMAP = 1 << 1,
    UCM_EVENT_MREMAP = 1 << 2,
    UCM_EVENT_SHMAT = 1 << 3,
    UCM_EVENT_SHMDT = 1 << 4,
    UCM_EVENT_SBRK = 1 << 5,
    UCM_EVENT_MADVISE = 1 << 6,
    UCM_EVENT_BRK = 1 << 7,
    /* Pages appeared, by whichever call. */
    UCM_EVENT_VM_MAPPED = 1 << 16,
    /* Pages went away, by whichever call. */
    UCM_EVENT_VM_UNMAPPED = 1 << 17,
    UCM_EVENT_MEM_TYPE_ALLOC = 1 << 20,
    UCM_EVENT_MEM_TYPE_FREE = 1 << 21,
    UCM_EVENT_FLAG_NO_INSTALL = 1 << 24,
    UCM_EVENT_FLAG_EXISTING_ALLOC = 1 << 25
} ucm_event_type_t;

/* Announces that the caller will report `events`, which are bits of `ucm_event_type_t`. */
void ucm_set_external_event(int events);

/* Reports that a range is being unmapped. It may be called from inside a memory hook, on any thread. */
void ucm_vm_munmap(void *addr, size_t length);

/* Returns `UCS_OK` if the library stays correct through `events` without the caller's reports. */
ucs_status_t ucm_test_events(int events);

/* Returns `UCS_OK` if the library stays correct through `events` with the caller's reports. */
ucs_status_t ucm_test_external_events(int events);

END_C_DECLS

#endif
