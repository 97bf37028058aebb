/* Three threads share 3,000 calls of `work`, of 3 * ROUNDS + 2 instructions each. Scheduling decides the calls of `retry`. */
#include <pthread.h>

#include "spinner.h"

#ifndef ROUNDS
#define ROUNDS 10000
#endif

SPINNER(work)
SPINNER(retry)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int taken;

static void *serve(void *result) {
    for (;;) {
        while (pthread_mutex_trylock(&lock)) retry(20);
        int task = taken++;
        pthread_mutex_unlock(&lock);
        if (task >= 3000) return result;
        work(ROUNDS);
    }
}

int main(void) {
    pthread_t threads[3];
    for (int index = 0; index < 3; index++) pthread_create(&threads[index], NULL, serve, NULL);
    for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
    return 0;
}
