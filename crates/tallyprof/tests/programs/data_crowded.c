/* With -DALLOCATOR, one that puts blocks of 8 bytes side by side. Else a program with two sites of those. */
#include <stddef.h>

#ifdef ALLOCATOR
void *__libc_malloc(size_t);
void __libc_free(void *);
static _Alignas(16) long small[64];
static int taken;

void *malloc(size_t bytes) { return bytes <= 8 && taken < 64 ? &small[taken++] : __libc_malloc(bytes); }

void free(void *block) {
    if ((long *)block < small || (long *)block >= small + 64) __libc_free(block);
}
#else
#include <stdlib.h>

__attribute__((noinline)) volatile long *left(void) { return malloc(8); }
__attribute__((noinline)) volatile long *right(void) { return malloc(8); }
__attribute__((noinline)) volatile long *roomy(void) { return malloc(32); }

int main(void) {
    volatile long *blocks[] = {left(), right(), roomy()};
    for (int i = 0; i < 3; i++) {
        for (int times = 0; times < 10; times++) *blocks[i] = 1;
        free((void *)blocks[i]);
    }
}
#endif
