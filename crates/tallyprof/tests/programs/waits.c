/* Waits in the ways that its arguments name. Prints each function's blocked time and each thread's life, by its own clocks. */
#define _GNU_SOURCE
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef MARKS
#include "tallyprof.h"
#endif

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

enum { MS = 1000, BUSY_THREADS = 4, POOL = 40, SHORT_WAITS = 100000 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, flag_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t flag_set = PTHREAD_COND_INITIALIZER;
static volatile int flag;
static int ends[2];
static __thread int schedstat;

static long long now(clockid_t clock) {
    struct timespec time = {0, 0};
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* Life less CPU time and ready time. */
static long long blocked(void) {
    char text[80] = "";
    if (!schedstat) schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    if (pread(schedstat, text, sizeof text - 1, 0) <= 0) exit(1);
    return now(CLOCK_MONOTONIC) - now(CLOCK_THREAD_CPUTIME_ID) - strtoll(strchr(text, ' '), NULL, 10);
}

#define MEASURE(function) \
    do { \
        long long before = blocked(); \
        function(); \
        printf(#function " %lld\n", blocked() - before); \
    } while (0)

static pthread_t start(void *(*routine)(void *), const char *name) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, NULL)) exit(1);
    pthread_setname_np(thread, name);
    return thread;
}

KEEP static void burn(long long ms) {
    for (long long end = now(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000; now(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (volatile int step = 0; step < 10000; step++) {
        }
    }
}

KEEP static void naps(void) { usleep(150 * MS); NO_TAIL_CALL; }
KEEP static void contends(void) { pthread_mutex_lock(&table_lock); pthread_mutex_unlock(&table_lock); NO_TAIL_CALL; }
KEEP static void reads(void) { char byte; if (read(ends[0], &byte, 1) != 1) exit(1); }
KEEP static void reaps(void) { if (wait(NULL) < 0) exit(1); }
KEEP static void awaits(void) {
    pthread_mutex_lock(&flag_lock);
    while (!flag) pthread_cond_wait(&flag_set, &flag_lock);
    pthread_mutex_unlock(&flag_lock);
    NO_TAIL_CALL;
}
KEEP static void syncs(void) {
    int file = open(".", O_TMPFILE | O_WRONLY, 0600);
    for (long long end = now(CLOCK_MONOTONIC) + 300000000; now(CLOCK_MONOTONIC) < end;) {
        if (file >= 0 && (write(file, "x", 1) != 1 || fsync(file))) exit(1);
    }
}
/* Its frame grows after its prologue, over what earlier calls have left. */
KEEP static void grows(void) {
    char *volatile room = alloca(600 + (size_t)flag);
    room[0] = 0;
    usleep(120 * MS);
    NO_TAIL_CALL;
}
KEEP static void large(void) {
    volatile char room[100000];
    room[0] = 0;
    usleep(120 * MS + room[0]);
    NO_TAIL_CALL;
}

static void *release(void *unused) {
    long long began = now(CLOCK_MONOTONIC);
    pthread_mutex_lock(&table_lock);
    if (write(ends[1], "x", 1) != 1) exit(1);
    burn(160);
    pthread_mutex_unlock(&table_lock);
    usleep(130 * MS);
    pthread_mutex_lock(&flag_lock);
    flag = 1;
    pthread_cond_signal(&flag_set);
    pthread_mutex_unlock(&flag_lock);
    usleep(170 * MS);
    if (write(ends[1], "x", 1) != 1) exit(1);
    usleep(110 * MS);
    printf("releaser %lld\n", now(CLOCK_MONOTONIC) - began);
    return unused;
}

static pthread_t releaser;
KEEP static void joins(void) { pthread_join(releaser, NULL); NO_TAIL_CALL; }

KEEP static void kinds(void) {
    char byte;
    MEASURE(naps);
    releaser = start(release, "releaser");
    if (read(ends[0], &byte, 1) != 1) exit(1);
    MEASURE(contends);
    MEASURE(awaits);
    MEASURE(reads);
    MEASURE(joins);
    MEASURE(syncs);
    MEASURE(grows);
    MEASURE(large);
    if (fork() == 0) {
        usleep(140 * MS);
        _exit(0);
    }
    MEASURE(reaps);
}

KEEP static void shorter(void) { nanosleep(&(struct timespec){0, 8000}, NULL); NO_TAIL_CALL; }
KEEP static void longer(void) { nanosleep(&(struct timespec){0, 24000}, NULL); NO_TAIL_CALL; }

KEEP static void many(void) {
    long long sums[2] = {0, 0}, before = blocked();
    prctl(PR_SET_TIMERSLACK, 1);
    for (int turn = 0; turn < SHORT_WAITS; turn++) {
        if (turn % 2) longer(); else shorter();
        long long after = blocked();
        sums[turn % 2] += after - before;
        before = after;
    }
    printf("shorter %lld\nlonger %lld\n", sums[0], sums[1]);
}

static void *work(void *unused) {
    long long began = now(CLOCK_MONOTONIC);
    burn(200);
    printf("busy %lld\n", now(CLOCK_MONOTONIC) - began);
    return unused;
}

KEEP static void crowds(void) {
    pthread_t threads[BUSY_THREADS];
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int index = 0; index < BUSY_THREADS; index++) threads[index] = start(work, "busy");
    for (int index = 0; index < BUSY_THREADS; index++) pthread_join(threads[index], NULL);
}

static void *serve(void *unused) { burn(1); awaits(); return unused; }

KEEP static void updates(void) {
    pthread_mutex_lock(&table_lock);
    burn(5);
    pthread_mutex_unlock(&table_lock);
    usleep(50);
    NO_TAIL_CALL;
}

static void *update(void *unused) {
    for (int round = 0; round < 20; round++) updates();
    return unused;
}

/* A pool has nothing to do, while three threads fight over one lock. */
KEEP static void pool(void) {
    pthread_t threads[3];
    for (int index = 0; index < POOL; index++) start(serve, "pool");
    for (int index = 0; index < 3; index++) threads[index] = start(update, "updater");
    for (int index = 0; index < 3; index++) pthread_join(threads[index], NULL);
}

KEEP static void first(void) { burn(200); NO_TAIL_CALL; }
KEEP static void last(void) { burn(201); NO_TAIL_CALL; }

KEEP static void stages(void) {
    first();
#ifdef MARKS
    tallyprof_phase_begin("rest");
    MEASURE(naps);
    tallyprof_phase_end("rest");
    tallyprof_pause();
    grows();
    tallyprof_resume();
#endif
    last();
    NO_TAIL_CALL;
}

int main(int argc, char **argv) {
    if (pipe(ends)) return 1;
    for (int index = 1; index < argc; index++) {
#define WAY(way) if (!strcmp(argv[index], #way)) way()
        WAY(kinds); WAY(many); WAY(crowds); WAY(pool); WAY(stages); WAY(naps); WAY(first);
        if (!strcmp(argv[index], "hidden")) prctl(PR_SET_DUMPABLE, 0);
    }
    return 0;
}
