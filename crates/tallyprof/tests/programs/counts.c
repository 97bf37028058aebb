/* Right at any optimisation: see `C_CALLS` in the tests; prints "987 4950 2450 50 25". */
#include <setjmp.h>
#include <stdio.h>
#define KEEP __attribute__((noinline))
static volatile int sink;
static jmp_buf escape;
/* The store after each recursive call keeps it a call. */
KEEP int fib(int n) { if (n < 2) return n; int a = fib(n - 1), b = fib(n - 2); sink = b; return a + b; }
/* gcc sees which registers this uses, and keeps its caller's values in the others. */
KEEP static int same(int x) { __asm__ volatile(""); return x; }
KEEP int keeps_registers(int n) { int sum = 0; for (int i = 0; i < n; i++) sum += same(i); return sum; }
KEEP int tail_called(int x) { sink = x; return x; }
KEEP int tail_caller(int x) { return tail_called(x + x); }
KEEP void spins(volatile int *left) { while (--*left) { } }
KEEP void leaps(int depth) { if (depth == 0) longjmp(escape, 1); if (depth > 0) leaps(depth - 1); sink = depth; }
KEEP __attribute__((cold)) void rarely(void) { sink++; }
KEEP int has_cold_part(int x) { if (x % 2) { rarely(); sink = x * 3; rarely(); return 1; } return 0; }
KEEP void switches(int x)
{
    switch (x) {
    case 0: sink += 3; break;
    case 1: sink *= 5; break;
    case 2: sink ^= 7; break;
    case 3: sink -= 9; break;
    case 4: sink |= 2; break;
    case 5: sink = 0; break;
    }
}
void aliased(int x) __attribute__((alias("switches")));
int main(void)
{
    void (*volatile indirect)(int) = aliased;
    volatile int left, leapt = 0, odd = 0, doubled = 0, sixteen = 16, hundred = 100;
    for (volatile int i = 0; i < 50; i++) {
        left = 10;
        spins(&left);
        switches(i % 7);
        indirect(i % 7);
        odd += has_cold_part(i);
        doubled += tail_caller(i);
        if (setjmp(escape)) leapt++; else leaps(sixteen / 4);
    }
    printf("%d %d %d %d %d\n", fib(sixteen), keeps_registers(hundred), doubled, leapt, odd);
}
