/* Calls `prepare` once, and then `measured` for a fifth of a second, as a benchmark's harness does. A call of `measured`
   runs 3 * ROUNDS + 2 instructions. */
#include <time.h>

#include "spinner.h"

#ifndef ROUNDS
#define ROUNDS 2000
#endif

SPINNER(prepare)
SPINNER(measured)

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(void) {
    prepare(20000000);
    double start = seconds();
    while (seconds() - start < 0.2) {
        for (int call = 0; call < 50; call++) measured(ROUNDS);
    }
    return 0;
}
