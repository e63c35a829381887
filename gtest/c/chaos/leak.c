/* Once its worker is gone, a player holds no more than it held before. */
#include "player.h"

#include <malloc.h>

/* Less is no leak: malloc gives a block the rest of a chunk if that is too small to stand alone. */
enum { SMALLEST_CHUNK = 32 };

static struct resources {
    long descriptors, mapped_bytes, heap_bytes;
} before;

/* The runner's environment is that of the process which it executes for the case.
 * - Chunks in a thread's cache would count as being in use.
 * - A second arena would count as a mapping.
 * - Giving large buffers back to the kernel would take most of a round's time. */
__attribute__((constructor)) static void tune_malloc(void)
{
    setenv("GLIBC_TUNABLES",
           "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:"
           "glibc.malloc.mmap_threshold=16777216:glibc.malloc.trim_threshold=1073741824",
           1);
}

/* In bytes, since neighbours merge. */
static long measure_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK_SYS(maps != NULL);
    char line[PATH_MAX + 128];
    unsigned long start, end, total = 0;
    while (fgets(line, sizeof line, maps))
        if (!strstr(line, "[heap]") && !strstr(line, "[stack]") && sscanf(line, "%lx-%lx", &start, &end) == 2)
            total += end - start;
    fclose(maps);
    return total;
}

static struct resources measure(void)
{
    struct resources held = {count_entries("/proc/self/fd"), measure_mappings()};
    struct mallinfo2 heap = mallinfo2();
    held.heap_bytes = heap.uordblks + heap.hblkhd;
    return held;
}

void note_resources(void)
{
    before = measure();
}

void check_resources(void)
{
    step("looking for leaks");
    struct resources after = measure();
    CHECK(after.descriptors == before.descriptors && after.mapped_bytes <= before.mapped_bytes &&
              after.heap_bytes - before.heap_bytes < SMALLEST_CHUNK,
          "leaked %ld descriptors, %ld mapped bytes and %ld heap bytes", after.descriptors - before.descriptors,
          after.mapped_bytes - before.mapped_bytes, after.heap_bytes - before.heap_bytes);
}
