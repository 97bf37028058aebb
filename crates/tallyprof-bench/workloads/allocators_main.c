/* So many threads each build and free lists of their own, and so would meet only in the profiler. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 64 };

struct node {
    struct node *next;
    long value;
};

static long rounds, length;

static void *build(void *result) {
    long sum = 0;
    for (long round = 0; round < rounds; round++) {
        struct node *list = NULL;
        for (long index = 0; index < length; index++) {
            struct node *node = malloc(sizeof *node);
            if (!node) exit(1);
            *node = (struct node){list, index};
            list = node;
        }
        while (list) {
            struct node *next = list->next;
            sum += list->value;
            free(list);
            list = next;
        }
    }
    *(long *)result = sum;
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[MOST_THREADS];
    long sums[MOST_THREADS];
    long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MOST_THREADS) return 2;
    rounds = strtol(argv[2], NULL, 10);
    length = strtol(argv[3], NULL, 10);
    for (long index = 0; index < count; index++) {
        if (pthread_create(&threads[index], NULL, build, &sums[index])) return 1;
    }
    for (long index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
        printf("%ld\n", sums[index]);
    }
    return 0;
}
