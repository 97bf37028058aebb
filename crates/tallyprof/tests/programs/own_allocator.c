/* Has its own malloc, which takes a lock and so cannot be entered twice.
   Right: prints the calls of malloc in main; tick has 4,000 calls, and compute 200 ms. */
#include "burn.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
static _Alignas(16) char heap[64 << 20];
static size_t used;
static long calls;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
KEEP void *malloc(size_t bytes)
{
    pthread_mutex_lock(&lock);
    size_t *block = (size_t *)(heap + used) + 2;
    block[-1] = bytes;
    used += (bytes + 31) / 16 * 16;
    calls++;
    pthread_mutex_unlock(&lock);
    return block;
}
void free(void *block) { (void)block; }
void *calloc(size_t count, size_t bytes) { return malloc(count * bytes); }
void *realloc(void *old, size_t bytes)
{
    size_t had = old ? ((size_t *)old)[-1] : 0;
    return memcpy(malloc(bytes), old ? old : heap, had < bytes ? had : bytes);
}
KEEP static void tick(void) { *(volatile char *)malloc(24) = 1; }
KEEP static void compute(void) { pthread_mutex_lock(&lock); BURN(200); pthread_mutex_unlock(&lock); }
static void *body(void *p) { for (int i = 0; i < 1000; i++) tick(); return p; }
int main(void)
{
    pthread_t threads[4];
    setbuf(stdout, 0);
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, body, 0);
    compute();
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
    dlclose(dlopen("./libfirst.so", RTLD_NOW));
    printf("%ld\n", calls);
}
