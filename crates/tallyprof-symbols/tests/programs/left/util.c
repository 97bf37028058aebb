__attribute__((cold)) void complain(int);

static __attribute__((noinline)) int twin(int x) {
    if (x == 41) {
        complain(x);
        __asm__ volatile("nop; .globl in_left_cold; in_left_cold: nop");
        complain(x + 1);
    }
    return x + 1;
}

int left(int x) { return twin(x) * 3; }
