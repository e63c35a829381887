/* Part of rucx, under MIT OR Apache-2.0. Generated from capi/src and capi/templates: edit those. */

/* Sets of CPUs. A number outside a set's range is never a member. */

#ifndef RUCX_UCS_TYPE_CPU_SET_H
#define RUCX_UCS_TYPE_CPU_SET_H

#include <stddef.h>
#include <stdint.h>

/* One word of a CPU set. */
typedef unsigned long ucs_cpu_mask_t;

/* How many CPUs a set can hold. */
#define UCS_CPU_SETSIZE 1024

/* How many CPUs one word holds. */
#define UCS_NCPUBITS 64

/* A set of CPUs. */
typedef struct {
    /* One bit for each CPU, lowest first. */
    ucs_cpu_mask_t ucs_bits[UCS_CPU_SETSIZE / UCS_NCPUBITS];
} ucs_cpu_set_t;

/* The word that holds a CPU, and its bit in that word. */
#define UCS_CPUELT(cpu) ((cpu) / UCS_NCPUBITS)
#define UCS_CPUMASK(cpu) (1ul << (cpu) % UCS_NCPUBITS)

#define UCS_CPU_ZERO(set) ((void)__builtin_memset((set)->ucs_bits, 0, sizeof(ucs_cpu_set_t)))
#define UCS_CPU_SET(cpu, set) rucx_cpu_set_assign(set, cpu, 1)
#define UCS_CPU_CLR(cpu, set) rucx_cpu_set_assign(set, cpu, 0)

static inline void rucx_cpu_set_assign(ucs_cpu_set_t *set, size_t cpu, int is_member)
{
    if (cpu < UCS_CPU_SETSIZE) {
        ucs_cpu_mask_t *word = &set->ucs_bits[UCS_CPUELT(cpu)];
        *word = is_member ? *word | UCS_CPUMASK(cpu) : *word & ~UCS_CPUMASK(cpu);
    }
}

static inline int ucs_cpu_is_set(int cpu, const ucs_cpu_set_t *set)
{
    return cpu >= 0 && cpu < UCS_CPU_SETSIZE && (set->ucs_bits[UCS_CPUELT(cpu)] & UCS_CPUMASK(cpu));
}

/* The lowest member, or 0 if there is none. */
static inline int ucs_cpu_set_find_lcs(const ucs_cpu_set_t *set)
{
    int first;
    for (first = 0; first < UCS_CPU_SETSIZE; first += UCS_NCPUBITS) {
        ucs_cpu_mask_t word = set->ucs_bits[UCS_CPUELT(first)];
        if (word)
            return first + __builtin_ctzl(word);
    }
    return 0;
}

static inline int ucs_cpu_set_is_empty(const ucs_cpu_set_t *set)
{
    return !ucs_cpu_is_set(ucs_cpu_set_find_lcs(set), set);
}

#endif
