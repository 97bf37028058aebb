/* A signal handler counts calls while the interrupted code counts its own, in tables that are still growing.
   Right: prints the calls of tick. */
#include "repeat.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
static volatile long handled, looped;
static sigset_t alarms;
void tick(void) { }
void handler(int signal) { (void)signal; TIMES100(tick();) handled++; }
void *body(void *p)
{
    pthread_sigmask(SIG_UNBLOCK, &alarms, 0);
    for (long until = handled + 10; handled < until; looped++) { TIMES500(tick();) }
    pthread_sigmask(SIG_BLOCK, &alarms, 0);
    return p;
}
int main(void)
{
    struct itimerval often = { { 0, 50 }, { 0, 50 } };
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, 0);
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &often, 0);
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        pthread_create(&thread, 0, body, 0);
        pthread_join(thread, 0);
    }
    printf("%ld\n", handled * 100 + looped * 500);
}
