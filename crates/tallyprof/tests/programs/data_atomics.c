/* Four threads do every atomic operation. Prints values that only real operations leave. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum { ROUNDS = 50000, THREADS = 4, ORDER = __ATOMIC_SEQ_CST };
uint8_t one;
uint16_t two;
uint32_t four, swapped, bits = 0xf0;
uint64_t eight;

static void *work(void *unused) {
    for (int i = 0; i < ROUNDS; i++) {
        __atomic_fetch_add(&one, 1, __ATOMIC_RELAXED);
        __atomic_fetch_sub(&two, 1, ORDER);
        __atomic_add_fetch(&four, 2, ORDER);
        uint64_t seen = __atomic_load_n(&eight, ORDER);
        while (!__atomic_compare_exchange_n(&eight, &seen, seen + 3, 1, ORDER, ORDER)) {}
    }
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], 0, work, 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], 0);
    __atomic_store_n(&swapped, 5, ORDER);
    uint32_t before = __atomic_exchange_n(&swapped, 7, ORDER);
    __atomic_fetch_or(&bits, 0x0f, ORDER);
    __atomic_fetch_and(&bits, 0x3c, ORDER);
    __atomic_fetch_xor(&bits, 0x11, ORDER);
    __atomic_fetch_nand(&bits, 0x0f, ORDER);
    __atomic_thread_fence(ORDER);
    printf("%u %u %u %lu %u %u %x\n", one, two, four, eight, before, swapped, bits);
}
