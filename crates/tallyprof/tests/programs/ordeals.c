/* ordeals NAME: treats the recorder as roughly as a program can without writing in its memory. */
#define _GNU_SOURCE
#include "chores.h"
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
static pthread_barrier_t all_alive;
static volatile long handled;
KEEP static void tick(void) { __asm__ volatile(""); }
KEEP static void compute(void) { BURN(200); }
KEEP static void on_profiling_signal(int signal) { handled += signal == SIGPROF; }
static void *visit(void *barrier)
{
    tallyprof_phase_begin("visit");
    tick();
    if (barrier) pthread_barrier_wait(barrier);
    tick();
    tallyprof_phase_end("visit");
    return 0;
}
/* This and the next: tick 2,000 calls, and 1,000 visits. */
static void threads(void)
{
    static pthread_t all[1000];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&all_alive, 0, 1000);
    for (int i = 0; i < 1000; i++) if (pthread_create(&all[i], &small, visit, &all_alive)) exit(1);
    for (int i = 0; i < 1000; i++) pthread_join(all[i], 0);
}
static void processes(char *self)
{
    for (int i = 0; i < 1000; i++) {
        if (!fork()) _exit(i % 4 ? !!visit(0) : execl(self, self, "visit", (char *)0));
        if (i % 8 == 7) while (wait(0) > 0) { }
    }
}
/* tick 6 calls, first 3, and compute 200 ms. Whatever takes the descriptors' numbers stays empty. */
static void descriptors(char *self)
{
    pthread_t thread;
    visit(0);
    for (int descriptor = 0; descriptor < 4096; descriptor++) close(descriptor);
    for (int wanted = 0; wanted < 64; wanted++) if (open("bait", O_RDWR | O_CREAT, 0666) != wanted) exit(1);
    ((void (*)(int))dlsym(dlopen("./libfirst.so", RTLD_NOW), "run"))(3);
    pthread_create(&thread, 0, visit, 0);
    pthread_join(thread, 0);
    compute();
    execl(self, self, "visit", (char *)0);
}
/* Prints the calls of its handler. compute takes 200 ms. */
static void profiling_signals(void)
{
    signal(SIGPROF, on_profiling_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 5000 }, { 0, 5000 } }, 0);
    compute();
    signal(SIGPROF, SIG_IGN);
    printf("%ld\n", handled);
}
static pid_t recorder;
static void kill_recorder(void) { kill(recorder, SIGKILL); }
static void continue_recorder(void) { kill(recorder, SIGCONT); }
int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    recorder = getppid();
    if (!strcmp(name, "visit")) visit(0);
    if (!strcmp(name, "threads")) threads();
    if (!strcmp(name, "processes")) processes(argv[0]);
    if (!strcmp(name, "descriptors")) descriptors(argv[0]);
    if (!strcmp(name, "signals")) profiling_signals();
    if (!strcmp(name, "no-room")) return prlimit(recorder, RLIMIT_FSIZE, &(struct rlimit){ 8, 8 }, 0);
    if (!strcmp(name, "kill")) { tick(); kill_recorder(); chores(); }
    if (!strcmp(name, "stop")) { tick(); atexit(continue_recorder); kill(recorder, SIGSTOP); chores(); }
    /* The recorder dies while the program is waiting for it. */
    if (!strcmp(name, "kill-later")) {
        kill(recorder, SIGSTOP);
        if (!fork()) { usleep(300000); kill_recorder(); _exit(0); }
        chores();
    }
}
