/* One function with two callers: one calls it often, and the other gives it nearly all its work. */
#include <stdio.h>

#define APART __attribute__((noinline))

static volatile unsigned total;

APART void checksum(unsigned long bytes) {
    for (unsigned long i = 0; i < bytes; i++) total = total * 31 + (unsigned)i;
}

APART void check_headers(void) {
    for (int i = 0; i < 990; i++) checksum(64);
}

APART void check_bodies(void) {
    for (int i = 0; i < 10; i++) checksum(30000000);
}

int main(void) {
    check_headers();
    check_bodies();
    printf("checksum %08x\n", total);
    return 0;
}
