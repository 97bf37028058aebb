/* Two libraries, a file and anonymous memory, one after the other at the same address. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/mman.h>

/* Returns where the library was. */
static void *use(const char *path, int times) {
    void *library = dlopen(path, RTLD_NOW);
    void (*touch)(int) = (void (*)(int))dlsym(library, "touch");
    touch(times);
    dlclose(library);
    return (void *)((size_t)touch & ~(size_t)0xffff);
}

int main(void) {
    use("./first.so", 11);
    void *place = use("./second.so", 22);
    volatile char *text = mmap(place, 4096, PROT_READ, MAP_PRIVATE, open("emulated_library.c", O_RDONLY), 0);
    for (int i = 0; i < 33; i++) (void)text[i];
    text = mmap((void *)text, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    for (int i = 0; i < 100000; i++) (void)text[0];
    use("./first.so", 4);
}
