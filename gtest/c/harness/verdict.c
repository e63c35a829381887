/* How a rank reports a failure, and what it was doing. */
#include "harness.h"

#include <stdarg.h>

#define FORMAT_INTO(array, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        vsnprintf(array, sizeof(array), format, arguments); \
        va_end(arguments); \
    } while (0)

void fail(const char *format, ...)
{
    char text[260];
    FORMAT_INTO(text, format);
    if (atomic_exchange(&board->failed, true))
        _exit(1);
    if (rank < 0)
        snprintf(board->reason, sizeof board->reason, "%s", text);
    else
        snprintf(board->reason, sizeof board->reason, "rank %d: %s [%.119s]", rank, text, board->rank[rank].step);
    _exit(1);
}

void step(const char *format, ...)
{
    FORMAT_INTO(board->rank[rank].step, format);
}

void note(const char *format, ...)
{
    FORMAT_INTO(board->rank[rank].note, format);
}

void expect(ucs_status_t status, ucs_status_t wanted, const char *what)
{
    CHECK(status == wanted, "%s gave '%s', not '%s'", what, ucs_status_string(status), ucs_status_string(wanted));
}

void expect_ok(ucs_status_t status, const char *what)
{
    CHECK(status == UCS_OK, "%s: %s", what, ucs_status_string(status));
}

static int captured_output;

void capture_output(void)
{
    captured_output = memfd_create("output", 0);
    CHECK_SYS(captured_output >= 0 && dup2(captured_output, STDOUT_FILENO) >= 0 &&
              dup2(captured_output, STDERR_FILENO) >= 0);
}

int count_output(const char *text)
{
    static char output[64 * KIB];
    fflush(NULL);
    ssize_t length = pread(captured_output, output, sizeof output - 1, 0);
    CHECK_SYS(length >= 0);
    output[length] = '\0';
    int count = 0;
    for (char *rest = output; (rest = strstr(rest, text)); rest++)
        count++;
    return count;
}

void expect_output(const char *text)
{
    CHECK(count_output(text) > 0, "no message mentions '%s'", text);
    CHECK_SYS(ftruncate(captured_output, 0) == 0 && lseek(captured_output, 0, SEEK_SET) == 0);
}
