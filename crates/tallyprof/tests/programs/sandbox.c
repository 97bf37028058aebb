/* sandbox HOW: is killed for any system call that it does not need itself.
   Right: prints "done"; decode takes 0.20 s, but in "strict"; each of 40 targets is called 40 times. */
#define _GNU_SOURCE
#include "burn.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define FIRST BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(clock_gettime), ALLOW(write), ALLOW(exit), ALLOW(exit_group)
#define THREADS ALLOW(clone), ALLOW(clone3), ALLOW(mmap), ALLOW(munmap), ALLOW(mprotect), ALLOW(madvise), ALLOW(brk), \
    ALLOW(futex), ALLOW(rseq), ALLOW(set_robust_list), ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), \
    ALLOW(getrandom), ALLOW(wait4)
#define PROGRAMS ALLOW(execve), ALLOW(access), ALLOW(openat), ALLOW(read), ALLOW(pread64), ALLOW(newfstatat), ALLOW(fstat), \
    ALLOW(close), ALLOW(arch_prctl), ALLOW(set_tid_address), ALLOW(prlimit64), ALLOW(readlink), ALLOW(uname), ALLOW(stat), \
    ALLOW(lseek)
#define LAST BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define FILTER(...) (&(struct sock_fprog){ sizeof((struct sock_filter[]){ __VA_ARGS__ }) / 8, (struct sock_filter[]){ __VA_ARGS__ } })
#define TEN(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) F(n##8) F(n##9)
#define FORTY(F) TEN(F, 1) TEN(F, 2) TEN(F, 3) TEN(F, 4)
#define TARGET(n) static void target##n(void) { }
#define POINTER(n) target##n,
#define CALL(n) target();
FORTY(TARGET)
static void (*const targets[])(void) = { FORTY(POINTER) };
static volatile int is_filtered;
/* So many pairs of call and callee that the thread needs larger tables. */
static void call_all(void)
{
    for (int i = 0; i < 40; i++) { void (*target)(void) = targets[i]; FORTY(CALL) }
}
static void *decode(void *unused) { BURN(200); call_all(); return unused; }
static void *await_filter(void *unused) { while (!is_filtered) { } return decode(unused); }
static long install(struct sock_fprog *filter)
{
#ifdef BARE
    long result = SYS_seccomp;
    __asm__ volatile("syscall" : "+a"(result) : "D"(SECCOMP_SET_MODE_FILTER), "S"(0), "d"(filter) : "rcx", "r11", "memory");
    return result;
#else
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter);
#endif
}
int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    pthread_t thread = 0;
    long failed = *how && strcmp(how, "filtered") != 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (!strcmp(how, "thread")) {
        failed |= install(FILTER(FIRST, THREADS, LAST)) || pthread_create(&thread, 0, decode, 0);
    } else if (!strcmp(how, "fork")) {
        int status;
        failed |= install(FILTER(FIRST, THREADS, LAST));
        if (!fork()) _exit(decode(0) != 0);
        failed |= wait(&status) < 0 || status;
    } else if (!strcmp(how, "running")) {
        failed |= pthread_create(&thread, 0, await_filter, 0);
        failed |= syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
            FILTER(FIRST, ALLOW(futex), ALLOW(madvise), ALLOW(rt_sigprocmask), ALLOW(set_robust_list), ALLOW(rseq), LAST));
        is_filtered = 1;
    } else if (!strcmp(how, "least")) {
        failed |= install(FILTER(FIRST, LAST));
        decode(0);
    } else if (!strcmp(how, "sleepy")) {
        failed |= install(FILTER(FIRST, ALLOW(nanosleep), ALLOW(clock_nanosleep), LAST));
        for (int i = 0; i < 10000; i++) { for (volatile int j = 0; j < 20000; j++) { } failed |= usleep(1); }
        decode(0);
    } else if (!strcmp(how, "strict")) {
        failed |= prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
        for (volatile long i = 0; i < 50000000; i++) { }
        call_all();
        syscall(SYS_exit, failed || write(1, "done\n", 5) != 5);
    } else if (!strcmp(how, "exec")) {
        failed |= install(FILTER(FIRST, THREADS, PROGRAMS, LAST)) || execl("./prog", "./prog", "filtered", (char *)0);
    } else {
        failed |= pthread_create(&thread, 0, decode, 0);
    }
    if (thread) pthread_join(thread, 0);
    return failed || write(1, "done\n", 5) != 5;
}
