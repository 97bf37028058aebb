/* Does a known amount of something, for `tallyprof stat` to find. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* One fault for each page. */
static void touch(long pages) {
    volatile char *memory = mmap(0, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * 4096, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) memory[page * 4096] = 1;
}

static void burn(long milliseconds) {
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000)) {}
}

/* Has a grandchild touch the pages once its parent is gone, and waits until someone has reaped it. */
static void touch_in_orphan(long pages) {
    int channel[2];
    pid_t orphan;
    if (pipe(channel)) exit(1);
    if (fork() == 0) {
        pid_t parent = getpid();
        if (fork() != 0) _exit(0);
        while (getppid() == parent) usleep(1000);
        touch(pages);
        orphan = getpid();
        _exit(write(channel[1], &orphan, sizeof orphan) < 0);
    }
    if (read(channel[0], &orphan, sizeof orphan) < 0) exit(1);
    alarm(60);
    while (kill(orphan, 0) == 0) usleep(1000);
}

int main(int argc, char **argv) {
    const char *job = argv[1];
    long amount = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(job, "touch")) touch(amount);
    else if (!strcmp(job, "burn")) burn(amount);
    else if (!strcmp(job, "orphan")) touch_in_orphan(amount);
    else if (!strcmp(job, "nap")) while (amount--) usleep(2000);
    else if (!strcmp(job, "heed-ctrl-c")) return signal(SIGINT, SIG_DFL), execvp(argv[2], argv + 2);
    else return 2;
    return 0;
}
