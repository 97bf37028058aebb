/* Lua seeds its hashes and pivots with addresses and the time. Linked without PIE, and with --wrap for each name
   below, a program sees the same ones under any tool. */
#include <string.h>
#include <time.h>
#include <ucontext.h>
int __real_main(int, char **);
static _Alignas(16) char stack[1 << 20], heap[1 << 27];
static size_t used;
static int count, status;
static char **words;
time_t __wrap_time(time_t *unused) { (void)unused; return 0; }
clock_t __wrap_clock(void) { return 0; }
void __wrap_free(void *unused) { (void)unused; }
void *__wrap_realloc(void *old, size_t bytes)
{
    if (used + bytes + 32 > sizeof heap) return 0;
    char *block = heap + used + 16;
    used += (bytes + 31) & -16;
    return old ? memmove(block, old, bytes) : block;
}
static void run(void) { status = __real_main(count, words); }
int __wrap_main(int argc, char **argv)
{
    static ucontext_t outer, inner;
    count = argc;
    words = argv;
    getcontext(&inner);
    inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    inner.uc_link = &outer;
    makecontext(&inner, run, 0);
    swapcontext(&outer, &inner);
    return status;
}
