/* The variadic half of ucs_log_dispatch, which stable Rust cannot define. See log.rs. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC visibility push(hidden)

void rucx_log_text(const char *file, unsigned line, unsigned level, const void *component, const char *text);

void rucx_log_format(const char *file, unsigned line, const char *function, unsigned level, const void *component,
                     const char *format, ...)
{
    (void)function;
    int callers_errno = errno;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    rucx_log_text(file, line, level, component, text ? text : format);
    free(text);
    errno = callers_errno;
}
