/* Calls step 1,000 times for each unit of its argument, and needs no MPI. */
#include <stdlib.h>

static volatile long sink;

__attribute__((noinline)) static void step(void) { sink++; }

int main(int argc, char **argv) {
    long steps = argc > 1 ? 1000 * atol(argv[1]) : 0;
    for (long i = 0; i < steps; i++) step();
    return 0;
}
