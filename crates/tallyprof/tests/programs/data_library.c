/* A library with a global and a block, and with -DHOST a program that loads it twice. */
#include <dlfcn.h>
#include <stdlib.h>

#ifdef HOST
int main(void) {
    for (int i = 0; i < 2; i++) {
        void *library = dlopen("./libdata.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "use_library"))();
        dlclose(library);
    }
}
#else
volatile short library_count;

void use_library(void) {
    volatile int *block = malloc(40);
    for (int i = 0; i < 10; i++) block[i] = library_count;
    free((void *)block);
}
#endif
