/* Redirects one of its own functions. Right: exits with 0. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
int original(void) { return 1; }
int replacement(void) { return 0; }
int main(void)
{
    char *entry = (char *)original;
    int distance = (char *)replacement - entry - 5;
    mprotect((void *)((uintptr_t)entry & -4096), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    *entry = (char)0xe9;
    memcpy(entry + 1, &distance, 4);
    return original();
}
