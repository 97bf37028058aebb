/* A toy mark-and-sweep collector with two workers. Each takes one half of the heap, but nearly all
   live objects are in the first. */
#include <pthread.h>
#include <stdio.h>

#include "tallyprof.h"

enum { WORKERS = 2, SHARE = 1 << 21, COLLECTIONS = 10 };

static struct object {
    unsigned next : 31, is_marked : 1;
} heap[WORKERS][SHARE];
static const unsigned live[WORKERS] = {1 << 20, 1 << 14};
static pthread_barrier_t all_marked;

__attribute__((noinline)) void mark(struct object *objects) {
    for (unsigned at = 0; !objects[at].is_marked; at = objects[at].next) objects[at].is_marked = 1;
}

__attribute__((noinline)) unsigned long sweep(struct object *objects) {
    unsigned long freed = 0;
    for (unsigned at = 0; at < SHARE; at++) {
        freed += !objects[at].is_marked;
        objects[at].is_marked = 0;
    }
    return freed;
}

static void *work(void *objects) {
    tallyprof_phase_begin("mark");
    mark(objects);
    tallyprof_phase_end("mark");
    pthread_barrier_wait(&all_marked);
    tallyprof_phase_begin("sweep");
    tallyprof_count("freed_objects", sweep(objects));
    tallyprof_phase_end("sweep");
    return NULL;
}

static void collect(const char *reason) {
    pthread_t workers[WORKERS];
    tallyprof_cycle_begin("gc");
    tallyprof_tag("reason", reason);
    for (int i = 0; i < WORKERS; i++) pthread_create(&workers[i], NULL, work, heap[i]);
    for (int i = 0; i < WORKERS; i++) pthread_join(workers[i], NULL);
    tallyprof_cycle_end("gc");
}

int main(void) {
    pthread_barrier_init(&all_marked, NULL, WORKERS);
    /* One ring through each half's live objects, in scattered order. */
    for (int i = 0; i < WORKERS; i++)
        for (unsigned at = 0; at < live[i]; at++) heap[i][at].next = (at * 1664525 + 1013904223) % live[i];
    for (int i = 0; i < COLLECTIONS; i++) collect(i % 5 ? "heap full" : "explicit");
    printf("%d collections\n", COLLECTIONS);
    return 0;
}
