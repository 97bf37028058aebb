/* Allocates in the ways that its arguments name. A comment gives each function's allocations, bytes, peak and leak. */
#define _GNU_SOURCE
#include <alloca.h> /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose, and `use` hides blocks. */
#include <dlfcn.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef MARKS
#include "tallyprof.h"
#endif
#ifndef EXTRA
#define EXTRA 0
#endif

#define KEEP __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

enum { THREADS = 4, EACH = 20000, PAGE = 4096 };

static void *volatile seen;
static void *use(void *block) { __asm__ volatile("" : "+r"(block) : : "memory"); return seen = block; }

/* 1000, 24000, 0, 0; all are temporary. */
KEEP static void churns(void) { for (int turn = 0; turn < 1000; turn++) free(use(malloc(24))); NO_TAIL_CALL; }
/* 3, 300, 300, 300. */
KEEP static void leaks(void) { for (volatile int turn = 0; turn < 3; turn++) use(malloc(100)); }
/* 2, 1100000, 1000000, 0. The smaller block is never live at the peak. */
KEEP static void swells(void) {
    for (volatile size_t bytes = 100000; bytes <= 1000000; bytes *= 10) free(use(calloc(bytes / 4, 4)));
}
/* 4, 15000, 0, 8000. */
KEEP static void grows(void) {
    void *block = NULL;
    for (volatile size_t bytes = 1000; bytes <= 8000; bytes *= 2) block = use(realloc(block, bytes));
}
/* 5, 1664, 0, 0. Calls that fail are none, and leave their block as it is. */
KEEP static void aligns(void) {
    volatile size_t absurd = SIZE_MAX / 2;
    void *block = NULL;
    if (posix_memalign(&block, 64, 128) || use(malloc(absurd)) || use(realloc(block, absurd))) exit(1);
    free(block);
    free(use(aligned_alloc(256, 256)));
    free(use(memalign(512, 512)));
    free(use(valloc(256)));
    free(use(reallocarray(NULL, 2, 256)));
    NO_TAIL_CALL;
}
/* It leaks 6 bytes. */
KEEP static void copies(void) { use(strdup(use("hello"))); NO_TAIL_CALL; }
/* It leaks 4. */
KEEP static void formats(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) exit(1);
    va_end(arguments);
}
/* It leaks 6 bytes of one call, and all of another. */
KEEP static void scans(void) {
    static struct hsearch_data table;
    char *word = NULL;
    if (sscanf(use("hello"), "%ms", &word) != 1 || !hcreate_r(10, &table)) exit(1);
}
/* The C library keeps all that this makes it allocate. */
KEEP static void prints(void) {
    time_t now = 0;
    setlocale(LC_ALL, "C.UTF-8");
    setenv("SOME", "thing", 1);
    printf("%d\n", localtime(&now) != NULL && dlopen("libm.so.6", RTLD_NOW) != NULL);
}
KEEP static void kinds(void) { churns(); leaks(); swells(); grows(); aligns(); copies(); formats("%d", 123); prints(); }

/* It maps 10 pages, and leaves 7. */
KEEP static void maps(void) {
    char *pages = mmap(NULL, 10UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + 2L * PAGE, 3UL * PAGE);
    NO_TAIL_CALL;
}

static void *blocks[THREADS][EACH];
static pthread_barrier_t barrier;

/* 80000, 3200000, 3200000, 0. */
KEEP static void fills(void **row) { for (int at = 0; at < EACH; at++) row[at] = use(malloc(40)); }
/* It frees what its neighbour has allocated. */
static void *swap(void *number) {
    pthread_setname_np(pthread_self(), "swapper");
    fills(blocks[(intptr_t)number]);
    pthread_barrier_wait(&barrier);
    for (int at = 0; at < EACH; at++) free(blocks[((intptr_t)number + 1) % THREADS][at]);
    return NULL;
}
KEEP static void threads(void) {
    pthread_t all[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (intptr_t at = 0; at < THREADS; at++) pthread_create(&all[at], NULL, swap, (void *)at);
    for (int at = 0; at < THREADS; at++) pthread_join(all[at], NULL);
}

static void *leak_once(void *unused) { leaks(); return unused; }
/* 2000 threads, one after another. */
KEEP static void relay(void) {
    for (int turn = 0; turn < 2000; turn++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, leak_once, NULL) || pthread_join(thread, NULL)) exit(1);
    }
}

/* 1, 5000, 5000, 5000, although a child frees its copy. */
KEEP static void *before_fork(void) { void *block = use(malloc(5000)); NO_TAIL_CALL; return block; }
/* 1, 700, 700, 0, since `exec` frees it. */
KEEP static void before_exec(void) { use(malloc(700)); NO_TAIL_CALL; }
KEEP static void forks(void) {
    void *block = before_fork();
    if (fork() == 0) {
        free(block);
        before_exec();
        execl("/proc/self/exe", "prog", "leaks", (char *)NULL);
    }
    wait(NULL);
}

KEEP static void killed(void) { leaks(); raise(SIGKILL); }
KEEP static void crashes(void) { leaks(); raise(SIGSEGV); }

/* Each library takes the other's place, and some look past the profiler for `malloc`. */
KEEP static void unloads(void) {
    for (int turn = 0; turn < 20; turn++) {
        void *library = dlopen(turn % 2 ? "./libodd.so" : "./libeven.so", turn % 3 ? RTLD_NOW : RTLD_LAZY | RTLD_DEEPBIND);
        void (*allocate)(void) = (void (*)(void))dlsym(library, turn % 2 ? "odd" : "even");
        allocate();
        dlclose(library);
    }
}

/* Frames of one size under different callers, and frames whose size varies. */
KEEP static void tip(void) { free(use(malloc(8))); NO_TAIL_CALL; }
KEEP static void middle(int room) { use(alloca((size_t)room)); tip(); NO_TAIL_CALL; }
KEEP static void realigned(int room) {
    char aligned[64] __attribute__((aligned(64)));
    use(aligned);
    use(alloca((size_t)room));
    middle(room);
    NO_TAIL_CALL;
}
KEEP static void left(int room) { realigned(room); seen = "left"; }
KEEP static void right(int room) { realigned(room); seen = "right"; }
KEEP static void descends(int depth) { if (depth) descends(depth - 1); else tip(); NO_TAIL_CALL; }
static void coroutine(void) { tip(); seen = "coroutine"; }
/* 300 allocations under `left`, 600 under `right`, 1 under `descends` and 1 under `coroutine`. */
KEEP static void stacks(void) {
    static char stack[32 << 10];
    static ucontext_t outer, inner;
    for (int turn = 0; turn < 900; turn++) (turn % 3 ? right : left)(16 + 16 * (turn % 7));
    descends(1500);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    swapcontext(&outer, &inner);
}

/* Each of its 2^18 allocations has a stack of its own. */
KEEP static void branches(int depth) {
    if (depth == 0) {
        tip();
    } else {
        branches(depth - 1);
        branches(depth - 1);
    }
    NO_TAIL_CALL;
}
KEEP static void tree(void) { branches(18); NO_TAIL_CALL; }

KEEP static void loops(void) {
    for (int turn = 0; turn < 1000; turn++) {
        free(use(malloc(16)));
        if (EXTRA) free(use(malloc(32))); /* the extra one */
    }
    NO_TAIL_CALL;
}

/* A large block comes and goes, and then 1000 bytes leak every 10 ms. */
KEEP static void drips(void) {
    swells();
    for (int turn = 0; turn < 90; turn++) {
        use(malloc(1000));
        usleep(10000);
    }
}

#ifdef MARKS
KEEP static void controls(void) {
    swells();
    tallyprof_reset();
    tallyprof_pause();
    churns();
    tallyprof_resume();
    tallyprof_phase_begin("some");
    leaks();
    tallyprof_phase_end("some");
}
#endif

int main(int argc, char **argv) {
    for (int index = 1; index < argc; index++) {
#define WAY(way) if (!strcmp(argv[index], #way)) way()
        WAY(kinds); WAY(maps); WAY(threads); WAY(relay); WAY(forks); WAY(leaks); WAY(killed); WAY(crashes);
        WAY(unloads); WAY(stacks); WAY(tree); WAY(loops); WAY(drips); WAY(scans);
#ifdef MARKS
        WAY(controls);
#endif
    }
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
