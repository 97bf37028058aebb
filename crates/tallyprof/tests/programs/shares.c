/* shares HOW: divides its time between first and second. Right: what it prints, their CPU times in ms. */
#define _GNU_SOURCE
#include "burn.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
static long *spent;
static int zeros = -1;
static long read_clock(clockid_t clock) { struct timespec t; clock_gettime(clock, &t); return t.tv_sec * 1000000000L + t.tv_nsec; }
#define CPU read_clock(CLOCK_THREAD_CPUTIME_ID)
#define WORK(index, step) long start = CPU; while (read_clock(clock) < end) { step; } spent[index] += CPU - start
static int makes_calls, is_deep;
#define SPIN for (volatile int i = 0; i < 10000; i++) { if (makes_calls && i % 5000 == 0) getppid(); }
static char buffer[1 << 20];
KEEP static void large(clockid_t clock, long end) { volatile char frame[1000000]; frame[0] = 0; while (read_clock(clock) < end + frame[0]) SPIN }
KEEP static void first(clockid_t clock, long end) { WORK(0, if (is_deep) large(clock, end); else SPIN); }
KEEP static void second(clockid_t clock, long end) { WORK(1, if (is_deep) large(clock, end); else if (zeros < 0) SPIN else if (read(zeros, buffer, sizeof buffer) < 0) _exit(1)); }
static void *briefly(void *ns) { first(CLOCK_THREAD_CPUTIME_ID, CPU + (long)ns); return 0; }
static void *both(void *unused)
{
    briefly((void *)600000);
    second(CLOCK_THREAD_CPUTIME_ID, CPU + 900000);
    return unused;
}
static void *halves(void *unused)
{
    briefly((void *)10000000);
    second(CLOCK_THREAD_CPUTIME_ID, CPU + 10000000);
    return unused;
}
/* A frame of exactly 8 ms, or two of the kernel's usual ticks. */
static void frames(long first_ns, long second_ns)
{
    for (long start = read_clock(CLOCK_MONOTONIC); spent[0] + spent[1] < (second_ns < 2000000 ? 900000000 : 1500000000); start += 8000000) {
        struct timespec wake = { start / 1000000000, start % 1000000000 };
        if (second_ns < 8000000) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, 0);
        first(CLOCK_MONOTONIC, start + first_ns);
        second(CLOCK_MONOTONIC, start + second_ns);
    }
}
int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    pthread_t thread;
    spent = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!strcmp(how, "frames")) frames(2000000, 8000000);
    if (!strcmp(how, "sleeps")) frames(1000000, 3500000);
    if (!strcmp(how, "bursts")) frames(300000, 1200000);
    makes_calls = !strcmp(how, "calls");
    is_deep = !strcmp(how, "deep");
    if (makes_calls || is_deep) frames(2000000, 8000000);
    for (int i = 0; i < 2000 && !strcmp(how, "threads"); i++) {
        if (pthread_create(&thread, 0, briefly, (void *)300000) || pthread_join(thread, 0)) return 1;
        second(CLOCK_THREAD_CPUTIME_ID, CPU + 300000);
    }
    for (int i = 0; i < 3000 && !strcmp(how, "stages"); i++)
        if (pthread_create(&thread, 0, both, 0) || pthread_join(thread, 0)) return 1;
    for (int i = 0; i < 80 && !strcmp(how, "halves"); i++)
        if (pthread_create(&thread, 0, halves, 0) || pthread_join(thread, 0)) return 1;
    for (int i = 0; i < 1000 && !strcmp(how, "processes"); i++) {
        if (!fork()) exit(briefly((void *)700000) != 0);
        wait(0);
        second(CLOCK_THREAD_CPUTIME_ID, CPU + 700000);
    }
    if (!strcmp(how, "kernel")) zeros = open("/dev/zero", O_RDONLY);
    /* It waits to be attached to, if its input is open. */
    if (zeros >= 0 && argc > 2 && (puts("ready") < 0 || fflush(stdout) || getchar() < 0)) return 1;
    for (int i = 0; i < 100 && zeros >= 0; i++) {
        briefly((void *)5000000);
        second(CLOCK_THREAD_CPUTIME_ID, CPU + 15000000);
    }
    printf("%ld %ld\n", spent[0] / 1000000, spent[1] / 1000000);
    if (argc > 2 && !fflush(stdout)) getchar();
}
