/* stray SEED: writes at random in the memory that it shares with the recorder, while a child makes calls, marks,
   accesses and samples there. stray NAME: spoils one word of the kind that NAME says. */
#define _GNU_SOURCE
#include "burn.h"
#include "tallyprof.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#define QUIET __attribute__((no_instrument_function, no_sanitize("thread")))
enum { RARE = 123457, HEADER_WORDS = 512, WRITTEN_BYTES = 4 << 20, LONGEST_RUN = 2000, TAG_BIAS = 0x0b000000 };
void moncontrol(int on);
static volatile long counted, contended[2];
KEEP static void tick(void) { counted = 1; }
static void *work(void *side)
{
    for (int i = 0; i < 300; i++) {
        tallyprof_phase_begin("work");
        volatile char *block = malloc(16 + i % 5 * 100);
        block[0] = 1;
        free((void *)block);
        tick();
        contended[side != 0]++;
        tallyprof_tag("kind", "any");
        tallyprof_phase_end("work");
        if (i % 30 == 0) usleep(1);
    }
    return 0;
}
static void serve(void)
{
    for (;;) {
        pthread_t thread;
        tallyprof_cycle_begin("round");
        pthread_create(&thread, 0, work, &thread);
        work(0);
        BURN(1);
        pthread_join(thread, 0);
        tallyprof_cycle_end("round");
    }
}
/* The largest view that this process has. */
QUIET static volatile unsigned long *view(size_t *words)
{
    char line[500], *rest;
    unsigned long best = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (*words = 0; fgets(line, sizeof line, maps);) {
        unsigned long start = strtoul(line, &rest, 16), size = (strtoul(rest + 1, 0, 16) - start) / 8;
        if (strstr(line, "tallyprof-shared") && size > *words) { best = start; *words = size; }
    }
    fclose(maps);
    return (volatile unsigned long *)best;
}
QUIET static unsigned long garbage(unsigned long was)
{
    unsigned long any = (unsigned long)random() << 33 ^ (unsigned long)random();
    unsigned long kinds[] = { 0, -1UL, any, any % 64, any % 8192 * 256, any % (1UL << 30) * 256, was ^ 1UL << any % 64,
        was + (any % 64 - 32) * 64 };
    return kinds[random() % 8];
}
QUIET static void at_random(unsigned seed)
{
    size_t words;
    volatile unsigned long *shared = mremap((void *)view(&words), 0, WRITTEN_BYTES, MREMAP_MAYMOVE);
    pid_t child = fork();
    if (!child) { prctl(PR_SET_PDEATHSIG, SIGKILL); serve(); }
    /* It is not to trip over its own tables. */
    moncontrol(0);
    alarm(20);
    words = WRITTEN_BYTES / 8 - LONGEST_RUN;
    srandom(seed);
    for (int round = 0; round < 20; round++) {
        usleep(5000);
        /* Most of it is zeros that nothing reads. Every fourth seed takes in the header. */
        for (int hits = 0, tries = 0; hits < 1 << seed % 7 && tries < 100000; tries++) {
            size_t at = seed % 4 == 0 && tries % 8 == 0 ? random() % 48 : HEADER_WORDS + random() % (words - HEADER_WORDS);
            if (!shared[at] && at >= HEADER_WORDS) continue;
            unsigned long value = garbage(shared[at]);
            for (long run = seed % 11 < 3 ? random() % LONGEST_RUN : 0; run >= 0; run--) shared[at + run] = value;
            hits++;
        }
    }
    kill(child, SIGKILL);
    wait(0);
}
/* Spoils the word that lies `distance` after the last one that holds `value`. */
QUIET static void spoil(unsigned long value, int distance, unsigned long with)
{
    size_t at;
    volatile unsigned long *shared = view(&at);
    while (--at && shared[at] != value) { }
    if (!at) { kill(getppid(), SIGCONT); _exit(1); }
    shared[at + distance] = with;
}
QUIET int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "0";
    unsigned long mark;
    size_t words;
    if (*name <= '9') { at_random(atoi(name)); _exit(0); }
    /* A sample's copy of the stack would hold the words that are looked for. */
    syscall(SYS_timer_delete, 0);
    /* Only calls through a pointer are counted in a table. */
    void (*volatile pointer)(void) = tick;
    for (int i = 0; i < RARE; i++) pointer();
    memcpy(&mark, "findable", 8);
    /* Its first allocations wait for the recorder. */
    view(&words);
    /* The recorder is kept from reading them first. */
    kill(getppid(), SIGSTOP);
    usleep(100000);
    tallyprof_phase_begin("findable");
    tallyprof_phase_end("findable");
    if (!strcmp(name, "count")) spoil(RARE, 0, 1UL << 60);
    if (!strcmp(name, "wiped-count")) spoil(RARE, 0, 0);
    if (!strcmp(name, "callee")) spoil(RARE, -2, 0);
    if (!strcmp(name, "time")) spoil(mark, -1, 5);
    if (!strcmp(name, "length")) spoil(mark, -2, 2 | 1001UL << 32);
    if (!strcmp(name, "sender")) spoil(getpid(), 0, 1);
    /* Any digit of a count of accesses is possible. A page's counts start with its biased address and a link. */
    if (!strcmp(name, "link")) spoil(((unsigned long)&counted & -4096UL) + TAG_BIAS, 1, 1UL << 60);
    if (!strcmp(name, "setting")) view(&words)[4] = 1;
    kill(getppid(), SIGCONT);
    _exit(0);
}
