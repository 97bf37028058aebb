/* So many threads each run the same short functions, and so would share counters if counters were shared. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 64, STEPS = 3000000 };

__attribute__((noinline)) static unsigned long next(unsigned long number) {
    return number % 2 ? 3 * number + 1 : number / 2;
}

static void *walk(void *steps) {
    unsigned long total = 0;
    for (unsigned long start = 1; start < STEPS; start++) {
        for (unsigned long number = start; number != 1; number = next(number)) total++;
    }
    *(unsigned long *)steps = total;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    unsigned long steps[MOST_THREADS];
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (count < 1 || count > MOST_THREADS) return 2;
    for (long index = 0; index < count; index++) {
        if (pthread_create(&threads[index], NULL, walk, &steps[index])) return 1;
    }
    for (long index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
        printf("%lu\n", steps[index]);
    }
    return 0;
}
