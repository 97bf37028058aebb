/* Uses what a C library sets up for threads, signals and children. Right: step 46,000 calls; table 46,001 reads and
   46,000 writes; keeps 3 allocations of 100 bytes, which leak; 4 phases "part"; the same output as alone; status 7. */
#define _GNU_SOURCE
#include "tallyprof.h"
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define KEEP __attribute__((noinline))
static __thread volatile long initial __attribute__((aligned(256))) = 42;
static __thread volatile char zeros[5000];
static volatile long table;
static void *volatile kept;
static sem_t done;
static char *child[] = { "/proc/self/exe", "child", 0 };
KEEP void step(void) { table = table + 1; }
KEEP static void steps(void) { for (volatile int i = 0; i < 1000; i++) step(); }
KEEP static void leaf(void) { for (volatile int i = 0; i < 1000000; i++) { } }
KEEP void keeps(void) { kept = malloc(100); }
static void await(void) { while (sem_wait(&done)) { } }
KEEP static void *works(void *unused)
{
    if (initial++ != 42 || zeros[0]++ || zeros[4999]++ || (uintptr_t)&initial % 256) abort();
    steps();
    sem_post(&done);
    return unused;
}
static void *sleeps(void *unused) { works(unused); for (;;) pause(); }
static void *spins(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0); /* NOLINT */
    sem_post(&done);
    for (;;) leaf();
    return unused;
}
static void handles(int signal) { (void)signal; steps(); }
static void expires(union sigval unused) { works(unused.sival_ptr); }
static void *starts(void *unused)
{
    int status = 0;
    pid_t pid = fork();
    if (!pid) { steps(); execv(child[0], child); _exit(1); }
    if (waitpid(pid, &status, 0) < 0 || status) abort();
    if (posix_spawn(&pid, child[0], 0, 0, child, environ) || waitpid(pid, &status, 0) < 0 || status) abort();
    return unused;
}
static void threads(void)
{
    for (int i = 0; i < 40; i++) {
        pthread_t thread;
        if (pthread_create(&thread, 0, works, 0) || (i % 2 ? pthread_join(thread, 0) : pthread_detach(thread))) abort();
        await();
    }
}
static void cancellation(void)
{
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        void *result = 0;
        if (pthread_create(&thread, 0, i ? spins : sleeps, 0)) abort();
        await();
        /* A signal is sent only to a thread that is waiting already. */
        usleep(30000);
        if (pthread_cancel(thread) || pthread_join(thread, &result) || result != PTHREAD_CANCELED) abort();
    }
}
static void signals(void)
{
    static char memory[1 << 16];
    stack_t stack = { .ss_sp = memory, .ss_size = sizeof memory };
    struct sigaction action = { .sa_handler = handles, .sa_flags = SA_ONSTACK };
    if (sigaltstack(&stack, 0) || sigaction(SIGUSR1, &action, 0) || raise(SIGUSR1)) abort();
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = expires };
    struct itimerspec soon = { .it_value.tv_nsec = 1000000 };
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &soon, 0)) abort();
    await();
}
static void children(void)
{
    pthread_t thread;
    if (pthread_create(&thread, 0, starts, 0) || pthread_join(thread, 0)) abort();
}
int main(int argc, char **argv)
{
    void (*const parts[])(void) = { threads, cancellation, signals, children };
    char path[4096] = "";
    if (argc > 1) { steps(); return 0; }
    if (sem_init(&done, 0, 0) || readlink("/proc/self/exe", path, sizeof path - 1) < 0) return 1;
    for (int i = 0; i < 4; i++) {
        tallyprof_phase_begin("part");
        parts[i]();
        tallyprof_phase_end("part");
    }
    if (!vfork()) _exit(0); /* NOLINT */
    for (volatile int i = 0; i < 3; i++) keeps();
    kept = 0;
    printf("%s %s %ld %ld\n", argv[0], path, initial, table);
    return 7;
}
