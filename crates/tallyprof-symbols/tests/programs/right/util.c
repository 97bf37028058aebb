__attribute__((cold)) void complain(int);

static __attribute__((noinline)) int twin(int x) {
    if (x == 42) {
        complain(x);
        __asm__ volatile("nop; .globl in_right_cold; in_right_cold: nop");
        complain(x + 1);
    }
    return x + 1;
}

int right(int x) { return twin(x) * 3; }
