/* data_growth HOW SITES MIB: grows one block in small steps, from one site or from two in turn. Each step
   writes the last byte and reads the first. Then all is done again, to reuse the addresses.
   Prints the steps that each site made, and the CPU time in microseconds. */
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define SITE __attribute__((noinline))
enum { STEP = 1024 };

SITE char *first(char *old, size_t had, int is_mapping) {
    return is_mapping ? mremap(old, had, had + STEP, MREMAP_MAYMOVE) : realloc(old, had + STEP);
}

SITE char *second(char *old, size_t had, int is_mapping) {
    return is_mapping ? mremap(old, had, had + STEP, MREMAP_MAYMOVE) : realloc(old, had + STEP);
}

int main(int argc, char **argv) {
    if (argc < 4) return 2;
    int is_mapping = !strcmp(argv[1], "mremap"), sites = atoi(argv[2]);
    size_t steps = (atol(argv[3]) << 20) / STEP, made[2] = {0, 0};
    if (!strcmp(argv[1], "heap")) mallopt(M_MMAP_MAX, 0);
    if (!strcmp(argv[1], "mapped")) mallopt(M_MMAP_THRESHOLD, 65536);
    for (int round = 0; round < 2; round++) {
        char *block = is_mapping ? mmap(0, STEP, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : calloc(1, STEP);
        for (size_t step = 1; step <= steps; step++) {
            int site = sites > 1 && step % 2;
            block = (site ? second : first)(block, step * STEP, is_mapping);
            made[site]++;
            ((volatile char *)block)[step * STEP + STEP - 1] = 1;
            (void)*(volatile char *)block;
            if (step % 64 == 0) (void)((volatile char *)block)[step * STEP / 2];
        }
        if (is_mapping) munmap(block, (steps + 1) * STEP);
        else free(block);
    }
    printf("%zu %zu %ld\n", made[0], made[1], (long)clock());
}
