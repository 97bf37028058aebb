/* demands HOW: asks for something that a profiler might have taken. Right: exits with 0; "overflow" dies of SIGSEGV. */
#define _GNU_SOURCE
#include "burn.h"
#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
static pthread_barrier_t all_run;
/* NOLINTBEGIN(bugprone-signal-handler) */
static void large_handler(int signal) { volatile char frame[600000]; for (int i = 0; i < 600000; i++) frame[i] = (char)signal; _exit(frame[0] != SIGUSR1); }
static void (*replaced)(int);
static void finish(int signal) { _exit(signal != SIGUSR1); }
static void pass_on(int signal) { replaced(signal); }
/* NOLINTEND(bugprone-signal-handler) */
static void *stay(void *unused) { pthread_barrier_wait(&all_run); pause(); return unused; }
static void *start_again(void *unused) { execl("./prog", "./prog", (char *)0); return unused; }
/* With small stacks, and so with two mappings each. */
static int start_threads(int count)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    pthread_barrier_init(&all_run, 0, count + 1);
    while (count--) if (pthread_create(&thread, &small, stay, 0)) return 1;
    pthread_barrier_wait(&all_run);
    return 0;
}
int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    struct sigaction on_stack = { .sa_handler = large_handler, .sa_flags = SA_ONSTACK };
    unsigned long all = -1UL, none[4] = { 0 };
    struct rlimit limit;
    pthread_t thread;
    timer_t timer;
    if (!strcmp(how, "large-handler")) return sigaction(SIGUSR1, &on_stack, 0) || raise(SIGUSR1) || argc;
    if (!strcmp(how, "chain")) {
        on_stack.sa_handler = finish;
        if (sigaction(SIGUSR1, &on_stack, 0) || (replaced = signal(SIGUSR1, SIG_IGN)) != finish) return 1;
        on_stack.sa_handler = pass_on;
        return sigaction(SIGUSR1, &on_stack, 0) || raise(SIGUSR1) || argc;
    }
    if (!strcmp(how, "overflow")) while (!sigaction(SIGSEGV, &on_stack, 0)) *(volatile char *)alloca(4096) = 0;
    if (!strcmp(how, "raw-signals")) {
        for (int signal = 1; signal <= 64; signal++) syscall(SYS_rt_sigaction, signal, none, 0, 8);
        BURN(100);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, 0, 8);
        BURN(200);
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, none, 0, 8);
        BURN(100);
    }
    if (!strcmp(how, "bad-pointers"))
        return syscall(SYS_seccomp, 1, 0, 8) != -1 || syscall(SYS_execve, "./prog", argv, 8) != -1 || sigaltstack((stack_t *)8, 0) != -1;
    if (!strcmp(how, "threads")) {
        limit.rlim_cur = limit.rlim_max = 300 << 20;
        return setrlimit(RLIMIT_AS, &limit) || start_threads(2000);
    }
    if (!strcmp(how, "lock")) return !getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur >= 8 << 20 && mlockall(MCL_CURRENT);
    if (!strcmp(how, "timers") && start_threads(380)) return 1;
    for (int i = 0; i < 100 && !strcmp(how, "timers"); i++) if (timer_create(CLOCK_MONOTONIC, 0, &timer)) return errno;
    if (!strcmp(how, "exec")) return pthread_create(&thread, 0, start_again, 0) || pause();
}
