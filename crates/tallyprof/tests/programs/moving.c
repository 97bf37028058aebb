/* Works for 200 ms on its first CPU, and then for 200 ms on the others, in a library that it loads there. */
#define _GNU_SOURCE
#include "burn.h"
#include <dlfcn.h>
#include <sched.h>

KEEP void away(void) { BURN(200); }
KEEP void home(void) { BURN(200); }

int main(void) {
    home();
    cpu_set_t others;
    CPU_ZERO(&others);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) CPU_SET(cpu, &others);
    CPU_CLR(sched_getcpu(), &others);
    sched_setaffinity(0, sizeof others, &others);
    void (*work)(void) = (void (*)(void))dlsym(dlopen("./libaway.so", RTLD_NOW), "away");
    work();
    return 0;
}
