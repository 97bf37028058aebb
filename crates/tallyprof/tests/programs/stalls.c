/* Calls a small function whose stores all miss the cache. Right: nearly all the time is the program's. */
#include "burn.h"
#include <sys/mman.h>
enum { BYTES = 1 << 29, CALLS = 2000000 };
KEEP static void stall(volatile char *memory, unsigned long at)
{
#pragma GCC unroll 16
    for (unsigned long line = 0; line < 16; line++) memory[(at + line * 7654321) % BYTES] = 1;
}
int main(void)
{
    char *memory = mmap(0, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    for (unsigned long call = 0; call < CALLS; call++) stall(memory, call * 2654435761UL);
}
