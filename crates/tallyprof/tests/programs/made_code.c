/* A small runtime. It makes code that keeps a frame pointer and calls `work`, and tells of it in a map, in a map that it writes
   as it exits, or in a jitdump. Right: 200 ms under `first`, and then 400 ms under `second`. That takes the place of `first`,
   but for a late map, which could not tell. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

/* push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret */
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
static const char *const NAMES[] = {"first", "second"};

KEEP static void work(long ms) { BURN(ms); }

static void add_record(FILE *dump, const unsigned char *code, int which) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const uint64_t name_bytes = strlen(NAMES[which]) + 1;
    const uint64_t words[] = {(56 + name_bytes + sizeof CODE) << 32, now.tv_sec * 1000000000ULL + now.tv_nsec, getpid(),
                              (uintptr_t)code, (uintptr_t)code, sizeof CODE, which};
    fwrite(words, sizeof words, 1, dump);
    fwrite(NAMES[which], name_bytes, 1, dump);
    fwrite(CODE, sizeof CODE, 1, dump);
}

int main(int count, char **words) {
    if (count < 2) return 1;
    const int is_dump = !strcmp(words[1], "dump"), is_late = !strcmp(words[1], "late");
    char path[64];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    puts(path);
    FILE *file = fopen(path, "w+");
    unsigned char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!file || page == MAP_FAILED) return 1;
    if (is_dump) {
        const uint64_t header[] = {0x4A695444 | 1ULL << 32, 40 | 62ULL << 32, (uint64_t)getpid() << 32, 0, 0};
        fwrite(header, sizeof header, 1, file);
        if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED) return 1;
    }
    for (int which = 0; which < 2; which++) {
        unsigned char *code = memcpy(page + (is_late ? 64 * which : 0), CODE, sizeof CODE);
        if (is_dump) {
            add_record(file, code, which);
        } else {
            fprintf(file, "%lx %zx %s\n", (unsigned long)code, sizeof CODE, NAMES[which]);
            if (!is_late) fflush(file);
        }
        ((void (*)(long, void (*)(long)))code)(200L * (which + 1), work);
    }
    return fclose(file);
}
