/* For comparing two ways of naming one build: inlined code that allocates and computes, recursion, and a cold part. */
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static inline __attribute__((always_inline)) long mix(long value) { return value * 31 + (value >> 3); }

static inline __attribute__((always_inline)) long *fresh(long value) {
    long *cell = malloc(sizeof *cell + value % 7);
    if (cell) *(volatile long *)cell = mix(value);
    return cell;
}

KEEP __attribute__((cold)) static void complain(long value) { fprintf(stderr, "%ld\n", value); }

KEEP static long descend(long depth) {
    long *cell = fresh(depth);
    if (!cell) return 0;
    if (depth == 5) complain(*cell);
    const long sum = depth > 0 ? descend(depth - 1) + mix(*cell) : 0;
    free(cell);
    return sum;
}

static inline __attribute__((always_inline)) void spin(void) { BURN(100); }

int main(int count, char **words) {
    (void)words;
    if (count > 1) spin();
    printf("%ld\n", descend(9) + descend(3));
}
