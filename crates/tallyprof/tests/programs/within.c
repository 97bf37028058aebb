/* within WAY: calls inside(100) with the function that the way names on the stack, as often as it states, and
   outside(100) without. Build at -O2, and as C++ for `exceptions`. */
#include "spinner.h"
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define NAMED SPINNER_LINKAGE __attribute__((noinline))
SPINNER(inside)
SPINNER(outside)
SPINNER(deepest)
static volatile int sink, three = 3;
static jmp_buf escape;

/* 8: it goes on after each inner call has returned. */
NAMED void recurses(int depth) { inside(100); if (depth) recurses(depth - 1); inside(100); sink++; }
static void recursion(void) { recurses(three); }

/* 12. The calls after the leap go deeper than the frames that it left. */
NAMED void leaps(int depth) { inside(100); if (depth) leaps(depth - 1); else if (three) longjmp(escape, 1); sink++; }
NAMED void descend(int depth) { volatile char room[256]; room[0] = 0; if (depth) descend(depth - 1); outside(100); sink = room[0]; }
static void leap(void) { for (volatile int i = 0; i < 3; i++) if (!setjmp(escape)) leaps(three); else descend(three); }

/* 2. It is reached by a tail call, and ends in one. */
NAMED void jumps_on(void) { inside(100); }
NAMED void jumps_in(void) { outside(100); jumps_on(); }
static void tail_calls(void) { jumps_in(); outside(100); jumps_in(); }

/* step_outer has 1, and 2 calls of step_inner, which has a third on its own. That calls deepest(100). */
NAMED void step_inner(void) { deepest(100); sink++; }
NAMED void step_outer(void) { step_inner(); inside(100); step_inner(); sink++; }
static void nesting(void) { step_outer(); outside(100); step_inner(); }

/* 3: 1 before its thread, and 2 when the thread has called it too. */
NAMED void starts_thread(int depth);
static void *other(void *unused) { outside(100); starts_thread(0); outside(100); return unused; }
NAMED void starts_thread(int depth)
{
    pthread_t thread;
    inside(100);
    if (!depth) return;
    pthread_create(&thread, 0, other, 0);
    pthread_join(thread, 0);
    inside(100);
}
static void threads(void) { starts_thread(three); }

/* 3, one of them in a child. */
NAMED int forks(void) { inside(100); int child = fork(); inside(100); return child; }
static void child(void) { int is_child = !forks(); outside(100); if (is_child) _exit(0); wait(0); }

/* 2, one of them in a handler of the exit. */
static void at_end(void) { inside(100); }
NAMED void exits(void) { atexit(at_end); inside(100); exit(0); }
static void exit_inside(void) { exits(); }

/* 1. */
NAMED void dies(void) { inside(100); raise(SIGKILL); sink++; }
static void killed(void) { dies(); }

#ifdef __cplusplus
/* 24, half of them in destructors. */
struct Guard { ~Guard() { inside(100); } };
NAMED void throws(int depth) { Guard guard; inside(100); if (depth) throws(depth - 1); else throw 1; }
static void exceptions(void) { for (int i = 0; i < 3; i++) try { throws(three); } catch (int) { descend(three); } }
#endif

int main(int argc, char **argv)
{
    outside(100);
    WAY(recursion); WAY(leap); WAY(tail_calls); WAY(nesting); WAY(threads); WAY(child); WAY(exit_inside); WAY(killed);
#ifdef __cplusplus
    WAY(exceptions);
#endif
    outside(100);
}
