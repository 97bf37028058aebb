/* Right: spin runs 3 instructions for each round, and returns. It has 1,000,000 rounds in the first thread and
   2,000,000 in the one called helper. */
#define _GNU_SOURCE
#include <pthread.h>

__attribute__((noinline)) static void spin(long rounds) {
    __asm__ volatile("1: nop; dec %0; jnz 1b" : "+r"(rounds));
}

static void *help(void *unused) {
    pthread_setname_np(pthread_self(), "helper");
    spin(2000000);
    return unused;
}

int main(void) {
    pthread_t helper;
    pthread_create(&helper, 0, help, 0);
    spin(1000000);
    return pthread_join(helper, 0);
}
