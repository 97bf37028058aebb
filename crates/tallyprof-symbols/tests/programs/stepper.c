/* Single-steps through awkward code, and writes a snapshot of every instruction to stdout:
   17 registers, the size of the stack, the stack. The memory map goes to stderr. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define UNUSED __attribute__((unused))
#define TRAP_FLAG 0x100
#ifndef ALIGNMENT
#define ALIGNMENT 64
#endif

static char *stack_top;
static volatile int stepping, sink;

static void put(int file, const void *bytes, size_t size) {
    if (write(file, bytes, size) != (ssize_t)size) _exit(1);
}

static void on_trap(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    static const int order[17] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                                  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint64_t header[18];
    for (int i = 0; i < 17; i++) header[i] = registers[order[i]];
    header[17] = stack_top - (char *)registers[REG_RSP];
    put(1, header, sizeof header);
    put(1, (void *)registers[REG_RSP], header[17]);
    if (!stepping) registers[REG_EFL] &= ~TRAP_FLAG;
}

static void on_start(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
}

/* The C runtime's code, which has no tables. The names are the linker's. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
extern void _init(void), _fini(void), (*__init_array_start[])(void), (*__fini_array_start[])(void);
/* NOLINTEND(bugprone-reserved-identifier) */
static int visits_runtime;

KEEP void visit_runtime(void) {
    _init();
    __init_array_start[0]();
    __fini_array_start[0]();
    _fini();
    sink += (int)time(0); /* in the vDSO */
}

KEEP void leaf(volatile char *bytes) {
    if (visits_runtime) visit_runtime();
    bytes[0] = (char)getppid(); /* the first call, so it goes through the lazy binder */
}

/* Alignment together with a variable size makes gcc keep the CFA in memory. */
KEEP void realigned(int size) {
    _Alignas(ALIGNMENT) char aligned[64];
    char variable[size];
    leaf(aligned);
    leaf(variable);
    sink += size;
}

/* Its CFA is in rbp, so it is found only if its callees' rules restore that correctly. */
KEEP void framed(int size) {
    volatile char variable[size];
    variable[0] = 0;
    realigned(size);
    stepping = variable[0];
}

KEEP void traced(void) {
    volatile char variable[sink + 8];
    stepping = 1;
    variable[0] = (char)raise(SIGUSR1);
    framed(sink + 24);
    sink += variable[0];
}

KEEP void on_alarm(UNUSED int number) {
    traced();
    sink++;
}

KEEP void *in_thread(UNUSED void *unused) {
    stack_top = (char *)pthread_self(); /* glibc puts a thread's descriptor above its stack */
    traced();
    return (void *)(intptr_t)sink;
}

KEEP void in_context(void) {
    traced();
    sink++;
}

static void run_context(void) {
    static char stack[1 << 16];
    static ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    stack_top = stack + sizeof stack;
    makecontext(&away, in_context, 0);
    swapcontext(&home, &away);
}

int main(UNUSED int count, char **words) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_start, .sa_flags = SA_SIGINFO}, 0);
    signal(SIGALRM, on_alarm);
    stack_top = (char *)words;

    pthread_t thread;
    visits_runtime = !strcmp(words[1], "runtime");
    if (visits_runtime || !strcmp(words[1], "plain")) traced();
    if (!strcmp(words[1], "signal")) raise(SIGALRM);
    if (!strcmp(words[1], "context")) run_context();
    if (!strcmp(words[1], "thread") && !pthread_create(&thread, 0, in_thread, 0)) pthread_join(thread, 0);

    char text[4096];
    int map = open("/proc/self/maps", O_RDONLY);
    for (ssize_t size; (size = read(map, text, sizeof text)) > 0;) put(2, text, size);
    return 0;
}
