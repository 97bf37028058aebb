/* Calls `tick` 1,000 times and prints "done". Given a number, it first loads ./lib0.so and so on, which are
   copies of itself, and calls `tick` once in each. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;

__attribute__((noinline)) void tick(void) { sink++; }

int main(int count, char **words) {
    for (long i = 0, all = count > 1 ? strtol(words[1], 0, 10) : 0; i < all; i++) {
        char name[32];
        snprintf(name, sizeof name, "./lib%ld.so", i);
        ((void (*)(void))dlsym(dlopen(name, RTLD_NOW), "tick"))();
    }
    for (int i = 0; i < 1000; i++) tick();
    return puts("done") < 0;
}
