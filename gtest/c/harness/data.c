/* Time, memory and test data. */
#include "harness.h"

#include <dirent.h>
#include <time.h>

const size_t sizes[SIZE_COUNT] = {0, 1, 8, 100, 1000, 4097, 8192, 20001, 65536, 131073, 500000, MAX_SIZE};

double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

uint64_t next_random(uint64_t *state) /* SplitMix64 */
{
    uint64_t x = *state += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

void *poisoned(size_t length)
{
    void *buffer = malloc(length + 1);
    CHECK_SYS(buffer != NULL);
    return memset(buffer, POISON, length);
}

void *map_pages(size_t length)
{
    void *pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_SYS(pages != MAP_FAILED);
    return pages;
}

void *patterned(size_t length, uint64_t seed)
{
    void *buffer = poisoned(length);
    fill(buffer, length, seed);
    return buffer;
}

void fill(void *buffer, size_t length, uint64_t seed)
{
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = next_random(&seed);
        if (length - at >= 8)
            memcpy((char *)buffer + at, &word, 8);
        else
            memcpy((char *)buffer + at, &word, length - at);
    }
}

void verify(const void *buffer, size_t length, uint64_t seed)
{
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word = next_random(&seed);
        const char *here = (const char *)buffer + at;
        int differs = length - at >= 8 ? memcmp(here, &word, 8) : memcmp(here, &word, length - at);
        CHECK(!differs, "wrong data near byte %zu of %zu", at, length);
    }
}

bool untouched(const void *buffer, size_t length)
{
    for (size_t at = 0; at < length; at++)
        if (((const uint8_t *)buffer)[at] != POISON)
            return false;
    return true;
}

int count_entries(const char *directory)
{
    DIR *listing = opendir(directory);
    CHECK_SYS(listing != NULL);
    int count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2; /* "." and ".." */
}

long memory_figure(const char *key)
{
    FILE *status = fopen("/proc/self/status", "r");
    CHECK_SYS(status != NULL);
    char line[256];
    long kib = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, key, strlen(key)) == 0)
            kib = atol(line + strlen(key));
    fclose(status);
    return kib * 1024;
}
