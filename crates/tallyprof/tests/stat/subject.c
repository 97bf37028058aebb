/* Does a known amount of something, for `tallyprof stat` to find. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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

static int may_use_perf(void) {
    struct perf_event_attr event = {
        .size = sizeof event, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS, .exclude_kernel = 1};
    return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) >= 0;
}

/* Runs a command for which perf_event_open fails, as in a container or on a machine without the event. */
static void run_without_perf(int error, char **command) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) execvp(command[0], command);
    exit(99);
}

int main(int argc, char **argv) {
    const char *job = argv[1];
    long amount = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(job, "touch")) touch(amount);
    else if (!strcmp(job, "burn")) burn(amount);
    else if (!strcmp(job, "orphan")) touch_in_orphan(amount);
    else if (!strcmp(job, "nap")) while (amount--) usleep(2000);
    else if (!strcmp(job, "may-use-perf")) return !may_use_perf();
    else if (!strcmp(job, "deny-perf")) run_without_perf(EPERM, argv + 2);
    else if (!strcmp(job, "lack-events")) run_without_perf(ENOENT, argv + 2);
    else if (!strcmp(job, "heed-ctrl-c")) return signal(SIGINT, SIG_DFL), execvp(argv[2], argv + 2);
    else return 2;
    return 0;
}
