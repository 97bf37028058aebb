/* Calls the functions of probed.s that are named, so often that probes and not the runtime count most of it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

enum { CALLS = 70000 };

int main(int argc, char **argv) {
    for (int name = 1; name < argc; name++) {
        int (*function)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, argv[name]);
        for (int call = 0; call < CALLS; call++)
            if (function()) return printf("%s is harmed\n", argv[name]), 1;
    }
    return 0;
}
