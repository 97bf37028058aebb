/* A name cannot be read past its first page, so a handler runs in the middle of a marker. It never returns. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tallyprof.h"

__attribute__((weak)) void tallyprof_own_mark_v1(uint32_t, const char *, size_t, uint64_t, const char *);

static void on_fault(int signal) {
    tallyprof_count("in_handler", 1);
    _exit(signal != SIGSEGV);
}

int main(void) {
    char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    signal(SIGSEGV, on_fault);
    tallyprof_own_mark_v1(1, pages + 4090, 12, 0, 0);
    return 1;
}
