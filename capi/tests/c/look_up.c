/* usage: look_up LIBRARY SYMBOL...
 * Opens the library privately, then prints each symbol with the file that serves it and its size there. */
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>
#include <link.h>

int main(int argc, char **argv)
{
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    for (int i = 2; i < argc; i++) {
        Dl_info info;
        ElfW(Sym) *symbol;
        if (dladdr1(dlsym(library, argv[i]), &info, (void **)&symbol, RTLD_DL_SYMENT))
            printf("%s %s %zu\n", argv[i], basename(info.dli_fname), (size_t)symbol->st_size);
    }
    CHECK(dlclose(library) == 0);
    CHECK(dlopen("librucx.so.0", RTLD_NOW | RTLD_NOLOAD));
    return 0;
}
