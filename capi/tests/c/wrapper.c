/* Wraps one call as a profiler does, from a library that is preloaded ahead of ours. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

const char *ucp_get_version_string(void)
{
    const char *(*next)(void) = dlsym(RTLD_NEXT, "ucp_get_version_string");
    puts("wrapped");
    return next();
}
