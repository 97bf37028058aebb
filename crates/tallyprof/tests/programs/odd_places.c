/* Runs 300 ms in `moved`, once its page is anonymous memory. Given a library, it runs 300 ms in a copy of that in a memfd. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "burn.h"

enum { PAGE = 4096 };

KEEP __attribute__((aligned(PAGE))) void moved(void) { BURN(300); }
static void nothing(void) {}

static int from_memory(const char *library) {
    char path[32];
    int copy = memfd_create("plugin", 0);
    if (sendfile(copy, open(library, O_RDONLY), NULL, 1 << 24) <= 0) return 1;
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    void *loaded = dlopen(path, RTLD_NOW);
    if (!loaded) return 1;
    void (*in_library)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(loaded, "in_library");
    for (int i = 0; i < 3; i++) in_library(nothing);
    return 0;
}

int main(int count, char **words) {
    if (count > 1) return from_memory(words[1]);
    void *page = (void *)moved;
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, page, PAGE);
    if (mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page) != page) return 1;
    if (mprotect(page, PAGE, PROT_READ | PROT_EXEC)) return 1;
    moved();
    return 0;
}
