/* An audit library that changes the entry of the function work in memory before anything runs, as a debugger
   would: `mov %rsp, %rbp` gets its other encoding. ADDRESS is that of work, in a program that is not PIE. */
#ifndef ADDRESS
#define ADDRESS 0x401000
#endif
#include <string.h>
#include <sys/mman.h>
unsigned la_version(unsigned version)
{
    mprotect((void *)(ADDRESS & ~4095UL), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy((char *)ADDRESS + 1, "\x48\x8b\xec", 3);
    return version;
}
