#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define CHECK_TEXT(found, expected) CHECK(strcmp(found, expected) == 0)
