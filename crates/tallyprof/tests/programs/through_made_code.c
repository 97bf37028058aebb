/* Calls bottom through code that it has made itself, without a frame pointer.
   Right: bottom 0.20 s, and its callers are unknown. */
#include "burn.h"
#include <sys/mman.h>
static void bottom(void) { BURN(200); }
int main(void)
{
    /* push rbp; xor ebp, ebp; call rdi; pop rbp; ret */
    static const unsigned char code[] = { 0x55, 0x31, 0xed, 0xff, 0xd7, 0x5d, 0xc3 };
    unsigned char *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (unsigned i = 0; i < sizeof code; i++) page[i] = code[i];
    ((void (*)(void (*)(void)))page)(bottom);
}
