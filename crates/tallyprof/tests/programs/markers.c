/* The first argument picks a way to use the markers. Each function states its right result. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "tallyprof.h"

static volatile int handled;

KEEP void step(void) { __asm__ volatile("nop; nop; nop; nop; nop"); }
KEEP void in_move(void) { BURN(60); }
KEEP void in_fixup(void) { BURN(40); }
KEEP void outside(void) { BURN(100); }

static void in_thread(void *(*routine)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, routine, NULL);
    pthread_join(thread, NULL);
}

static void visit(const char *name, int steps) {
    tallyprof_phase_begin(name);
    for (int i = 0; i < steps; i++) step();
    tallyprof_count("steps", steps);
    tallyprof_phase_end(name);
}

static void *worker(void *unused) {
    tallyprof_phase_begin("move");
    in_move();
    tallyprof_count("moved_bytes", 1000);
    tallyprof_phase_end("move");
    return unused;
}

/* Twice: two workers move for 60 ms each, 50 ms apart, and then the coordinator fixes up for 40. */
static void cycles(void) {
    for (uint64_t cycle = 1; cycle <= 2; cycle++) {
        tallyprof_cycle_begin("compact");
        tallyprof_tag("reason", cycle == 1 ? "heap fragmented" : "forced");
        in_thread(worker);
        usleep(50000);
        in_thread(worker);
        tallyprof_phase_begin("fixup");
        in_fixup();
        tallyprof_phase_end("fixup");
        tallyprof_cycle_end("compact");
        tallyprof_peak("heap_bytes", 4096 / cycle);
        tallyprof_observe("latency_ns", 10 * cycle);
    }
    outside();
}

static void *many_visits(void *unused) {
    for (int i = 0; i < 500000; i++) visit("tiny", 1);
    return unused;
}

/* 1,500,000 visits and steps, from two threads and a child. */
static void flood(void) {
    pthread_t thread;
    visit("tiny", 0);
    if (fork() == 0) _exit(many_visits(NULL) != NULL);
    pthread_create(&thread, NULL, many_visits, NULL);
    many_visits(NULL);
    pthread_join(thread, NULL);
    wait(NULL);
}

/* Only `kept` counts: 3 visits, 3,000 steps and 60 ms in in_move. */
static void control(void) {
    visit("early", 7);
    in_fixup();
    tallyprof_reset();
    visit("kept", 1000);
    tallyprof_pause();
    visit("paused", 50);
    if (fork() == 0) _exit((visit("paused", 50), 0));
    wait(NULL);
    outside();
    tallyprof_resume();
    visit("kept", 1000);
    in_move();
    visit("kept", 1000);
}

static void *deserter(void *unused) {
    tallyprof_phase_begin("deserted");
    return unused;
}

/* 3 visits to `good`, among every mistake. */
static void mistakes(void) {
    char name[2000] = {0};
    visit("good", 1);
    tallyprof_phase_end("stray");
    in_thread(deserter);
    visit(NULL, 1);
    for (size_t i = 0; i + 1 < sizeof name; i++) name[i] = 'x';
    visit(name, 1);
    visit("good", 1);
    for (int i = 0; i < 10000; i++) {
        for (int digit = 0, rest = i; digit < 5; digit++, rest /= 10) name[digit] = (char)('0' + rest % 10);
        name[5] = 0;
        visit(name, 1);
    }
    visit("good", 1);
}

/* One visit to each start of the alphabet. */
static void lengths(void) {
    char name[27] = {0};
    for (int i = 0; i < 26; i++) {
        name[i] = (char)('a' + i);
        visit(name, 0);
    }
}

static void on_alarm(int signal) {
    visit("handler", 0);
    handled += signal == SIGALRM;
}

/* Prints its visits to `loop`, and those of a handler that keeps interrupting it. */
static void signals(void) {
    long visits = 0;
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (; handled < 300; visits++) visit("loop", 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    printf("%ld %ld", visits, (long)handled);
}

/* 100 visits to `done` are finished. */
static void killed(void) {
    for (int i = 0; i < 100; i++) visit("done", 2);
    tallyprof_phase_begin("last");
    raise(SIGKILL);
}

int main(int count, char **arguments) {
    const char *names[] = {"cycles", "flood", "control", "mistakes", "lengths", "signals", "killed"};
    void (*const ways[])(void) = {cycles, flood, control, mistakes, lengths, signals, killed};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (count > 1 && strcmp(arguments[1], names[i]) == 0) ways[i]();
    return 0;
}
