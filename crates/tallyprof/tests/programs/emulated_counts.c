/* Counts on both sides of each carry, and accesses at every misalignment and across the end of a page. */
#include <stdint.h>

#define COUNTED(times)                                                                                       \
    volatile uint8_t written_##times;                                                                        \
    __attribute__((constructor)) static void write_##times(void) {                                           \
        for (int i = 0; i < times; i++) written_##times = 1;                                                 \
    }

COUNTED(127)
COUNTED(128)
COUNTED(129)
COUNTED(255)
COUNTED(256)
COUNTED(16383)
COUNTED(16384)
COUNTED(32768)
COUNTED(2097152)
COUNTED(4194431)

typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;
uint8_t swept[3 * 4096 + 7];

int main(void) {
    for (int round = 0; round < 300; round++)
        for (int at = 0; at < 3 * 4096; at++) *(volatile loose_word *)(swept + at) = 0;
}
