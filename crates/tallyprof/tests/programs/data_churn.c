/* data_churn THREADS: threads allocate, resize, touch, swap and free blocks and mappings at random.
   Prints, for each site, its name and the reads, writes, bytes read and bytes written that it had. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define UNSEEN __attribute__((no_sanitize("thread"), noinline))
#define SITE __attribute__((noinline))
enum { SLOTS = 64, STEPS = 30000, SITES = 6, MAPPED = 4, REMAPPED = 5 };
typedef struct { char *start; size_t bytes; int site; } block;
typedef volatile uint32_t __attribute__((aligned(1))) any32;
typedef volatile uint64_t __attribute__((aligned(1))) any64;

static block slots[SLOTS];
static pthread_mutex_t locks[SLOTS];
static long expected[SLOTS][SITES][4];

SITE char *by_malloc(size_t bytes) { return malloc(bytes); }
SITE char *by_calloc(size_t bytes) { return calloc(bytes, 1); }
SITE char *by_aligned(size_t bytes) { return aligned_alloc(256, (bytes + 255) / 256 * 256); }
SITE char *by_realloc(char *old, size_t bytes) { return realloc(old, bytes); }
SITE char *by_mmap(size_t bytes) { return mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
SITE char *by_mremap(char *old, size_t had, size_t bytes) { return mremap(old, had, bytes, MREMAP_MAYMOVE); }

SITE void touch(char *at, int width, int is_write, int times) {
    for (int i = 0; i < times; i++) {
        if (width == 1 && is_write) *(volatile char *)at = 1;
        else if (width == 1) (void)*(volatile char *)at;
        else if (width == 4 && is_write) *(any32 *)at = 1;
        else if (width == 4) (void)*(any32 *)at;
        else if (width == 8 && is_write) *(any64 *)at = 1;
        else if (width == 8) (void)*(any64 *)at;
        else memset(at, 0, width);
    }
}

UNSEEN static void replace(block *it, int site, size_t bytes) {
    int is_mapped = it->start && it->site >= MAPPED;
    if (site == 3 && !is_mapped) it->start = by_realloc(it->start, bytes);
    else if (site == REMAPPED && is_mapped) it->start = by_mremap(it->start, it->bytes, bytes);
    else {
        if (is_mapped) munmap(it->start, it->bytes);
        else free(it->start);
        site = site == 3 ? 0 : site == REMAPPED ? MAPPED : site;
        it->start = (site == 0 ? by_malloc : site == 1 ? by_calloc : site == 2 ? by_aligned : by_mmap)(bytes);
    }
    it->site = site;
    it->bytes = bytes;
}

UNSEEN static void *churn(void *argument) {
    unsigned seed = (unsigned)(long)argument;
    for (int step = 0; step < STEPS; step++) {
        int slot = rand_r(&seed) % SLOTS;
        block *it = &slots[slot];
        pthread_mutex_lock(&locks[slot]);
        if (!it->start || rand_r(&seed) % 8 == 0) {
            int bits = rand_r(&seed) % 4 ? 7 : 4 + rand_r(&seed) % 16;
            replace(it, rand_r(&seed) % 8 ? rand_r(&seed) % 4 : MAPPED + rand_r(&seed) % 2, 24 + rand_r(&seed) % (1 << bits));
        }
        int kind = rand_r(&seed) % 7, width = kind < 2 ? 1 : kind < 4 ? 4 : kind < 6 ? 8 : 23, is_write = kind % 2 == 0;
        size_t last = it->bytes - width, offset = rand_r(&seed) % 4 ? rand_r(&seed) % (last + 1) : last;
        int times = rand_r(&seed) % 16 ? 1 : 1 + rand_r(&seed) % 500;
        touch(it->start + (rand_r(&seed) % 2 ? offset : offset / 8 * 8), width, is_write, times);
        expected[slot][it->site][is_write] += times;
        expected[slot][it->site][2 + is_write] += (long)times * width;
        pthread_mutex_unlock(&locks[slot]);
    }
    return 0;
}

UNSEEN int main(int argc, char **argv) {
    static const char *names[] = {"by_malloc", "by_calloc", "by_aligned", "by_realloc", "by_mmap", "by_mremap"};
    static pthread_t threads[16];
    long count = argc > 1 ? atol(argv[1]) : 0;
    /* Twice, so that threads take over from ones that have ended. */
    for (long round = 0; round < 2; round++) {
        for (long i = 0; i < count; i++) pthread_create(&threads[i], 0, churn, (void *)(2 + 100 * round + i));
        churn((void *)round);
        for (long i = 0; i < count; i++) pthread_join(threads[i], 0);
    }
    for (int site = 0; site < SITES; site++) {
        for (int slot = 1; slot < SLOTS; slot++)
            for (int i = 0; i < 4; i++) expected[0][site][i] += expected[slot][site][i];
        long *all = expected[0][site];
        printf("%s %ld %ld %ld %ld\n", names[site], all[0], all[1], all[2], all[3]);
    }
}
