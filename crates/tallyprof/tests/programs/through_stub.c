/* Spends its time calling a tiny function of the C library. Right: its stub has time, and no count.
   A sample seldom lands on one quick jump, so the call before it waits for memory. Without PIE the pointer is to the stub. */
#include <emmintrin.h>
#include <stdlib.h>
static long (*volatile stub)(long) __attribute__((aligned(64)));
int main(void) {
    stub = labs;
    for (long i = 0; i < 500000; i++) {
        _mm_clflush((const void *)&stub);
        _mm_mfence();
        __asm__ volatile("call *%0" : : "m"(stub) : "rax", "rdi", "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "cc");
    }
    for (volatile long i = 0; i < 100000000; i++) i = labs(i);
}
