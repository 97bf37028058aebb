/* Every access goes through volatile, so each count follows from the loops. The argument is the
   number of threads that repeat them. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ROUNDS = 1000 };

volatile uint8_t left, right;
volatile uint16_t half;
volatile uint64_t whole;
struct { volatile int32_t key; volatile int64_t value; } rows[4];
struct __attribute__((packed)) { char tag; volatile uint32_t odd; } packed;
static const int table[4] = {3, 1, 4, 1};
char source[100], copy[100];

__attribute__((noinline)) static volatile int32_t *make_ints(void) {
    return malloc(64);
}

__attribute__((noinline)) static volatile int64_t *make_longs(void) {
    return calloc(8, 8);
}

static void *work(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        left = 1;
        (void)right;
        (void)right;
        half += 1;
        whole = table[half % 4];
        rows[2].key = i;
        (void)rows[3].value;
        packed.odd = i;
        memcpy(copy, source, 24);
        __builtin_memset(source + 40, 0, 12);

        /* The second block takes the place of the first. */
        volatile int32_t *ints = make_ints();
        ints[1] = 0;
        ints[15] = 0;
        free((void *)ints);
        volatile int64_t *longs = make_longs();
        (void)longs[7];
        free((void *)longs);
    }
    volatile char *mapped = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapped[4097] = 1;
    munmap((void *)mapped, 8192);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[8];
    int count = argc > 1 ? atoi(argv[1]) : 0;
    for (int i = 0; i < count; i++) pthread_create(&threads[i], 0, work, 0);
    work(0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}
