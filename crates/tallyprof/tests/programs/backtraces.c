/* Takes 300 backtraces from a signal handler, mostly in trampolines. Right: prints 0, the number that miss main. */
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
int early_call(int), tiny(int), loops_around_call(int);
static volatile int taken, short_ones;
static void *in_main;
static void on_alarm(int signal)
{
    void *frames[32];
    int depth = backtrace(frames, 32), is_whole = 0;
    (void)signal;
    while (depth--) is_whole |= frames[depth] == in_main;
    if (taken < 300) { short_ones += !is_whole; taken++; }
}
static int only_by_pointer(int x) { return x; }
static void busy(void)
{
    int (*volatile pointer)(int) = only_by_pointer;
    in_main = __builtin_return_address(0);
    backtrace((void *[1]){ 0 }, 1);
    for (int wanted = 1; wanted <= 300; wanted++) {
        setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 0, 200 } }, 0);
        while (taken < wanted) { early_call(0); tiny(0); loops_around_call(2); pointer(0); }
    }
}
int main(void) { signal(SIGALRM, on_alarm); busy(); printf("%d\n", short_ones); }
