/* small_stacks HOW: works on or beside a stack that has no room to spare. Right: prints "done"; work takes 0.20 s. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
enum { PAINT = 0x5a, ROOMY = 32 << 10 };
#define CHECK(condition) do { if (!(condition)) { printf("line %d\n", __LINE__); exit(1); } } while (0)
#define TEN(call) call call call call call call call call call call
static stack_t own;
static sigjmp_buf escape;
static volatile int handled;
KEEP static void leaf(void) { __asm__ volatile(""); }
KEEP static void work(void) { BURN(200); TEN(TEN(leaf();)) }
/* More pairs of call and callee than a thread's first table holds, and nothing else. */
KEEP static void make_calls(void) { TEN(TEN(leaf(); leaf();)) }
static void make_stack(size_t bytes)
{
    char *pages = mmap(0, 4096 + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, 4096, PROT_NONE);
    own = (stack_t){ .ss_sp = memset(pages + 4096, PAINT, bytes), .ss_size = bytes };
}
static size_t untouched(void)
{
    size_t bytes = 0;
    while (bytes < own.ss_size && ((volatile char *)own.ss_sp)[bytes] == PAINT) bytes++;
    return bytes;
}
/* Fills the signal stack but for 1 kB, and works there. */
static void fill_and_work(int signal, siginfo_t *info, void *context)
{
    stack_t now = ((ucontext_t *)context)->uc_stack;
    CHECK(info->si_signo == signal && now.ss_sp == own.ss_sp && now.ss_size == own.ss_size);
    size_t left = (size_t)((char *)&now - (char *)own.ss_sp);
    CHECK(left < own.ss_size && !sigaltstack(0, &now) && now.ss_flags == SS_ONSTACK && sigaltstack(&own, 0) == -1);
    volatile char filler[left - 1024];
    filler[0] = (char)signal;
    work();
    handled = filler[0];
}
static void leave(int signal, siginfo_t *info, void *context) { siglongjmp(escape, info && context ? signal : 1); }
static void briefly(int signal, siginfo_t *info, void *context) { BURN(1); handled = info && context ? signal : 0; }
static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_ONSTACK | SA_SIGINFO }, set;
    stack_t now;
    CHECK(!sigaltstack(0, &now) && now.ss_flags == SS_DISABLE && !sigaltstack(&own, 0));
    CHECK(!sigaltstack(0, &now) && now.ss_sp == own.ss_sp && now.ss_size == own.ss_size && now.ss_flags == 0);
    CHECK(!sigaction(signal, &action, 0) && !sigaction(signal, 0, &set) && set.sa_sigaction == handler);
}
KEEP static void raises(void) { raise(SIGUSR1); CHECK(handled == SIGUSR1); }
static void *raise_once(void *unused) { handle(SIGUSR1, briefly); raises(); return unused; }
/* Its signal stack lies above its own, which a fortified longjmp minds. */
static void *overflow(void *unused)
{
    handle(SIGSEGV, leave);
    if (!sigsetjmp(escape, 1)) for (;;) *(volatile char *)alloca(1024) = 0;
    work();
    return unused;
}
int main(int argc, char **argv)
{
    static ucontext_t home, coroutine;
    const char *how = argc > 1 ? argv[1] : "";
    pthread_t thread;
    make_stack(!strcmp(how, "signal") ? 2048 : !strcmp(how, "coroutine") ? 1024 : ROOMY);
    if (!strcmp(how, "signal")) {
        handle(SIGSEGV, leave);
        work();
        CHECK(untouched() == own.ss_size);
    } else if (!strcmp(how, "handler")) {
        handle(SIGUSR1, fill_and_work);
        raises();
        /* The runtime's stack is back in place. */
        memset(own.ss_sp, PAINT, own.ss_size);
        BURN(20);
        CHECK(untouched() == own.ss_size);
    } else if (!strcmp(how, "threads")) {
        for (int i = 0; i < 400; i++) CHECK(!pthread_create(&thread, 0, raise_once, 0) && !pthread_join(thread, 0));
    } else if (!strcmp(how, "overflow")) {
        CHECK(!pthread_create(&thread, 0, overflow, 0) && !pthread_join(thread, 0));
    } else {
        getcontext(&coroutine);
        coroutine.uc_stack = own;
        coroutine.uc_link = &home;
        makecontext(&coroutine, strcmp(how, "fresh") ? work : make_calls, 0);
        swapcontext(&home, &coroutine);
        fprintf(stderr, "used %zu bytes\n", own.ss_size - untouched());
    }
    puts("done");
}
