/* `straight` runs 20,000 instructions in a row, ten times. Some lie across the ends of pages. */
#if defined __x86_64__ || defined __i386__
#define PAIR "nop\n .byte 0x0f, 0x1f, 0x84, 0, 0, 1, 0, 0\n"
#elif defined __arm__
#define PAIR "nop.n\n nop.w\n"
#elif defined __riscv
#define PAIR "c.nop\n .4byte 0x13\n"
#else
#define PAIR "nop\n nop\n"
#endif

__attribute__((noinline)) void straight(void) { __asm__ volatile(".rept 10000\n" PAIR ".endr"); }

__attribute__((noinline)) void empty(void) { __asm__ volatile(""); }

int main(void) {
    for (int i = 0; i < 10; i++) {
        straight();
        empty();
    }
}
