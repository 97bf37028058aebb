/* Gives the page of a function back to the kernel between two calls. Right: work 2 calls, or no count. */
#include <stdint.h>
#include <sys/mman.h>
static void work(void) { }
int main(void)
{
    work();
    int failed = madvise((void *)((uintptr_t)work & ~4095UL), 4096, MADV_DONTNEED);
    work();
    return failed;
}
