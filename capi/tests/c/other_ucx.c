/* Stands for any library of another UCX installation, and objects to being loaded. */
#include <stdlib.h>

__attribute__((constructor)) static void object(void)
{
    abort();
}
