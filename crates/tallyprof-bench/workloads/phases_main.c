/* Prints the nanoseconds of an empty phase and of two clock reads, for each of many short rounds. */
#include <stdio.h>
#include <time.h>

#include "../../tallyprof-probe/include/tallyprof.h"

enum { ROUNDS = 51, REPEATS = 100000 };

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void) {
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns();
        for (int i = 0; i < REPEATS; i++) {
            tallyprof_phase_begin("move");
            tallyprof_phase_end("move");
            __asm__ volatile("" ::: "memory");
        }
        double middle = now_ns();
        struct timespec time;
        for (int i = 0; i < 2 * REPEATS; i++) clock_gettime(CLOCK_MONOTONIC, &time);
        printf("%f %f\n", (middle - start) / REPEATS, (now_ns() - middle) / REPEATS);
    }
    return 0;
}
