/* The libucs calls of io_demo that no header of ours declares. True of UCX as well. */
#include "check.h"
#include <arpa/inet.h>
#include <ucp/api/ucp.h>

ucs_status_t ucs_str_to_memunits(const char *text, void *size);
const char *ucs_sockaddr_str(const void *address, char *text, size_t capacity);
void ucs_memtrack_allocated(void *start, size_t size, const char *name);
void ucs_memtrack_releasing(void *start);

static void sizes(void)
{
    size_t size;
    CHECK(ucs_str_to_memunits("4097", &size) == UCS_OK && size == 4097);
    CHECK(ucs_str_to_memunits("8k", &size) == UCS_OK && size == 8192);
    CHECK(ucs_str_to_memunits("3MB", &size) == UCS_OK && size == 3 << 20);
    CHECK(ucs_str_to_memunits("inf", &size) == UCS_OK && size == SIZE_MAX);
    CHECK(ucs_str_to_memunits("Auto", &size) == UCS_OK && size == SIZE_MAX - 1);
    CHECK(ucs_str_to_memunits("8x", &size) == UCS_ERR_INVALID_PARAM && size == SIZE_MAX - 1);
    CHECK(ucs_str_to_memunits("", &size) == UCS_ERR_INVALID_PARAM);
}

static void addresses(void)
{
    char text[60];
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(1337), .sin_addr = {htonl(0xc0000201)}};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = htons(80), .sin6_addr = IN6ADDR_LOOPBACK_INIT, .sin6_scope_id = 26};
    struct sockaddr other = {.sa_family = AF_UNIX};
    CHECK_TEXT(ucs_sockaddr_str(&four, text, sizeof text), "192.0.2.1:1337");
    CHECK_TEXT(ucs_sockaddr_str(&four, text, 12), "192.0.2.1:1");
    CHECK_TEXT(ucs_sockaddr_str(&six, text, sizeof text), "::1%1a:80");
    CHECK_TEXT(ucs_sockaddr_str(&other, text, sizeof text), "<invalid address family>");
    CHECK_TEXT(ucs_sockaddr_str(NULL, text, sizeof text), "<null>");
}

int main(void)
{
    char block[8];
    sizes();
    addresses();
    ucs_memtrack_allocated(block, sizeof block, "block");
    ucs_memtrack_releasing(block);
    return 0;
}
