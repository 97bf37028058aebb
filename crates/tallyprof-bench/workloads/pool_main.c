/* Four workers take tasks from a queue that the main thread fills. Scheduling decides how often they spin and sleep.
   `pool TASKS EXTRA` gives `encode` EXTRA percent more work. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define STAGE __attribute__((noinline))

enum { WORKERS = 4, CAPACITY = 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long tasks, extra, added, taken;
static uint64_t sum;

STAGE void back_off(void) {
    for (volatile int i = 0; i < 20; i++) continue;
}

STAGE uint64_t encode(uint64_t word, long length) {
    while (length--) word = (word << 5 | word >> 59) * 2654435761u + 1;
    return word;
}

STAGE uint64_t digest(uint64_t word) {
    char *text = malloc(32 + word % 256);
    int length = snprintf(text, 32, "%lx", (unsigned long)word);
    for (int i = 0; i < 10000; i++) word = word * 31 + (unsigned char)text[i % length];
    free(text);
    return word;
}

static void *serve(void *result) {
    for (uint64_t done = 0;;) {
        for (int tries = 0; pthread_mutex_trylock(&lock); tries++) {
            if (tries == 100 && !pthread_mutex_lock(&lock)) break;
            back_off();
        }
        sum += done;
        while (taken == added && added < tasks) pthread_cond_wait(&changed, &lock);
        long task = taken < tasks ? taken++ : -1;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&lock);
        if (task < 0) return result;
        done = digest(encode(task, 50 * (100 + extra)));
    }
}

int main(int count, char **arguments) {
    if (count != 3) return fputs("usage: pool TASKS EXTRA\n", stderr), 2;
    tasks = strtol(arguments[1], NULL, 10);
    extra = strtol(arguments[2], NULL, 10);
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) pthread_create(&workers[i], NULL, serve, NULL);
    pthread_mutex_lock(&lock);
    while (added < tasks) {
        while (added - taken == CAPACITY) pthread_cond_wait(&changed, &lock);
        added++;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
    printf("%lu\n", (unsigned long)sum);
    return 0;
}
