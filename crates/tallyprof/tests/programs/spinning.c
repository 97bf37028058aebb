/* spinning WAY: calls spin(100) as often as that way states. No call of `unseen` counts. */
#define _GNU_SOURCE
#include "burn.h"
#include "spinner.h"
#include "tallyprof.h"
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
SPINNER(spin)
SPINNER(unseen)
void moncontrol(int on);
static char *again[] = { "./prog", "once", 0 };
static void once(void) { spin(100); }
static void *times(void *count) { for (long i = 0; i < (long)count; i++) once(); return 0; }
static void in_threads(int threads, void *(*body)(void *), long argument)
{
    pthread_t all[4];
    for (int i = 0; i < threads; i++) if (pthread_create(&all[i], 0, body, (void *)argument)) exit(1);
    for (int i = 0; i < threads; i++) pthread_join(all[i], 0);
}
static void reap(void) { for (int status; wait(&status) > 0;) if (status) exit(1); }
/* 400,000. */
static void contention(void) { in_threads(4, times, 100000); }
/* 6,000. */
static void short_threads(void) { for (int i = 0; i < 500; i++) in_threads(4, times, 3); }
/* 1 + 2 * 50,000: both sides of the fork spin at the same time. */
static void both_sides(long (*split)(void))
{
    once();
    long child = split();
    times((void *)50000);
    if (!child) _exit(0);
    reap();
}
static long usual_fork(void) { return fork(); }
static long inline_fork(void)
{
    long result = SYS_fork;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
    return result;
}
static void forks(void) { both_sides(usual_fork); }
static void bare_fork(void) { both_sides(inline_fork); }
/* 4. */
static void spawns(void)
{
    pid_t child;
    once();
    if (!vfork()) { execv(again[0], again); _exit(1); }
    if (posix_spawn(&child, again[0], 0, 0, again, environ)) exit(1);
    reap();
    once();
}
/* 3, around an exec that fails. */
static void execs(void) { once(); execv("./absent", again); once(); execv(again[0], again); }
static void *spin_and_kill(void *count) { times(count); kill(getpid(), SIGKILL); return 0; }
/* 11. */
static void killed(void) { once(); in_threads(1, spin_and_kill, 10); }
/* 6, in this file built as ./libspin.so. */
static void reloads(void)
{
    for (int round = 1; round <= 3; round++) {
        void *library = dlopen("./libspin.so", RTLD_NOW);
        for (int i = 0; i < round; i++) ((void (*)(long))dlsym(library, "spin"))(100);
        dlclose(library);
    }
}
static void *run_unseen(void *unused) { unseen(100); return unused; }
/* 3. */
static void markers(void)
{
    unseen(100);
    in_threads(1, run_unseen, 0);
    tallyprof_reset();
    once();
    tallyprof_pause();
    unseen(100);
    in_threads(1, run_unseen, 0);
    if (!fork()) _exit(!!run_unseen(0));
    reap();
    tallyprof_resume();
    once();
    in_threads(1, times, 1);
}
/* 2. */
static void monitor(void) { once(); moncontrol(0); unseen(100); moncontrol(1); once(); }
static volatile long handled;
static void on_alarm(int signal) { once(); handled += signal == SIGALRM; }
/* This and the next print their number. */
static void signals(void)
{
    long calls = 0;
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, 0);
    for (; handled < 2000; calls++) once();
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", calls + handled);
}
/* Goes on until the sixth period of --every has been written. */
static void periods(void)
{
    long calls = 0;
    alarm(100);
    for (; system("test -e profile.*-000006.tally"); calls += 30000) { in_threads(2, times, 10000); times((void *)10000); }
    printf("%ld\n", calls);
}
static jmp_buf escape;
KEEP static void leap(int depth) { once(); if (depth) leap(depth - 1); else longjmp(escape, 1); unseen(100); }
/* 50. */
static void leaps(void)
{
    for (volatile int i = 0; i < 10; i++) if (!setjmp(escape)) leap(3); else once();
}
static void clean_up(void *count) { times(count); }
static void *await_end(void *unused)
{
    pthread_cleanup_push(clean_up, (void *)2);
    once();
    pause();
    unseen(100);
    pthread_cleanup_pop(0);
    return unused;
}
/* 30. Half of the threads have had time to fall asleep. */
static void cancels(void)
{
    for (int i = 0; i < 10; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, 0, await_end, 0);
        usleep(i % 2 * 5000);
        pthread_cancel(thread);
        if (pthread_join(thread, &result) || result != PTHREAD_CANCELED) exit(1);
    }
}
/* 3. Prints its status, for the memory that it holds. */
static void locks(void)
{
    char text[4096];
    if (mlockall(MCL_CURRENT | MCL_FUTURE)) exit(1);
    once();
    in_threads(2, times, 1);
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) exit(1);
    fwrite(text, 1, fread(text, 1, sizeof text, status), stdout);
    fclose(status);
}
static void *move(void *count)
{
    tallyprof_phase_begin("move");
    times(count);
    tallyprof_phase_end("move");
    return 0;
}
/* Each of 2 cycles has 1 of its own, 2 * 10 in `move` and 100 in `fixup`. 1,000 are outside. */
static void cycles(void)
{
    for (int i = 0; i < 2; i++) {
        times((void *)500);
        tallyprof_cycle_begin("compact");
        once();
        in_threads(2, move, 10);
        tallyprof_phase_begin("fixup");
        times((void *)100);
        tallyprof_phase_end("fixup");
        tallyprof_cycle_end("compact");
    }
}
int main(int argc, char **argv)
{
    WAY(once); WAY(contention); WAY(short_threads); WAY(forks); WAY(bare_fork); WAY(spawns); WAY(execs);
    WAY(killed); WAY(reloads); WAY(markers); WAY(monitor); WAY(signals); WAY(periods); WAY(leaps);
    WAY(cancels); WAY(locks); WAY(cycles);
}
