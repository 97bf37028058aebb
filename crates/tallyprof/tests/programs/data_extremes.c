/* The argument picks one way to strain the counts. */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

volatile uint8_t byte, ticks_seen;
volatile uint32_t word;
static long ticks;
void moncontrol(int);

__attribute__((noinline)) volatile long *make_block(void) { return malloc(24); }

__attribute__((noinline)) volatile char *reserve(size_t bytes) {
    return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void tick(int signal) {
    byte = ticks_seen = signal;
    ticks++;
}

static void under_signals(void) {
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
    for (long i = 0; i < 30000000; i++) byte = 1;
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", ticks);
}

/* A block from before the fork is the same object in the child. */
static void forks(void) {
    volatile long *block = make_block();
    block[0] = 1;
    for (int child = 0; child < 3; child++) {
        if (fork() == 0) {
            for (int i = 0; i < 10; i++) block[0] = i;
            _exit(0);
        }
        wait(0);
    }
    block[0] = 2;
    free((void *)block);
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    if (!strcmp(mode, "wrap"))
        for (uint64_t i = 0; i < (1UL << 32) + 5; i++) word = 1;
    if (!strcmp(mode, "killed")) {
        volatile long *block = make_block();
        for (long i = 0; i < 3000000; i++) block[1] = byte;
        raise(SIGKILL);
        free((void *)block);
    }
    if (!strcmp(mode, "sparse")) {
        volatile char *all = reserve(1UL << 40);
        for (size_t i = 0; i < 1024; i++) all[i << 30] = 1;
    }
    if (!strcmp(mode, "gigabytes")) {
        volatile char *all = reserve(4UL << 30);
        for (size_t i = 0; i < 4UL << 30; i += 32768) (void)all[i];
    }
    if (!strcmp(mode, "blocks"))
        for (long i = 0; i < 10000000; i++) {
            volatile long *block = make_block();
            block[2] = i;
            /* A tenth of them stay. */
            if (i % 10) free((void *)block);
        } /* NOLINT(clang-analyzer-unix.Malloc) */
    if (!strcmp(mode, "paused"))
        for (int i = 0; i < 6; i++) {
            moncontrol(i % 2);
            for (int j = 0; j < 100 + i; j++) word = 1;
        }
    if (!strcmp(mode, "signals")) under_signals();
    if (!strcmp(mode, "forks")) forks();
}
