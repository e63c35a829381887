/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* Small macros that the other headers and their users share. */

#ifndef RUCX_UCS_SYS_COMPILER_DEF_H
#define RUCX_UCS_SYS_COMPILER_DEF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define BEGIN_C_DECLS extern "C" {
#define END_C_DECLS }
#else
#define BEGIN_C_DECLS
#define END_C_DECLS
#endif

/* Bit `n` alone; the `n` lowest bits; bit `n` of a value, as 0 or 1. */
#define UCS_BIT(n) (1ul << (n))
#define UCS_MASK(n) ((n) < 64 ? UCS_BIT((n) & 63) - 1 : ~0ul)
#define UCS_BIT_GET(value, n) (((value) & UCS_BIT(n)) != 0)

#define UCS_F_ALWAYS_INLINE inline __attribute__((__always_inline__))
#define UCS_F_MAYBE_UNUSED __attribute__((__unused__))
#define UCS_F_NOINLINE __attribute__((__noinline__))
#define UCS_F_NORETURN __attribute__((__noreturn__))
#define UCS_F_PRINTF(format_at, values_at) __attribute__((__format__(__printf__, format_at, values_at)))
#define UCS_S_PACKED __attribute__((__packed__))
#define UCS_V_ALIGNED(bytes) __attribute__((__aligned__(bytes)))
#define UCS_V_UNUSED __attribute__((__unused__))

#define ucs_likely(condition) __builtin_expect(!!(condition), 1)
#define ucs_unlikely(condition) __builtin_expect(!!(condition), 0)

/* Pointer arithmetic in bytes, whatever the pointers' types. */
#define UCS_PTR_BYTE_OFFSET(pointer, bytes) ((void *)((uintptr_t)(pointer) + (uintptr_t)(bytes)))
#define UCS_PTR_BYTE_DIFF(from, to) ((ptrdiff_t)((intptr_t)(to) - (intptr_t)(from)))

#define ucs_static_array_size(array) (sizeof(array) / sizeof(*(array)))
#define ucs_offsetof(type, member) offsetof(type, member)

/* The struct whose `member` is at `pointer`. */
#define ucs_container_of(pointer, type, member) ((type *)((uintptr_t)(pointer) - offsetof(type, member)))

#endif
