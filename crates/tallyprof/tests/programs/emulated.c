/* Every access to a global here follows from the source, on any CPU. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#define KEEP __attribute__((noinline))
#define THREADS 4

volatile uint8_t bytes[100];
volatile uint16_t halves[50];
volatile uint32_t words[25];
volatile double doubles[10];
volatile uint8_t left, right;
volatile uint32_t untouched[8];
volatile uint32_t by_threads[THREADS];
const uint32_t constants[4] = {1, 2, 3, 4};
volatile struct {
    uint16_t key;
    uint32_t value;
} record;

KEEP void fill(void) {
    for (int i = 0; i < 100; i++) bytes[i] = (uint8_t)i;
}

KEEP void pack(void) {
    for (int i = 0; i < 50; i++) halves[i] = bytes[i];
    for (int i = 0; i < 25; i++) words[i] = halves[i] + ((const volatile uint32_t *)constants)[i % 4];
    for (int i = 0; i < 10; i++) doubles[i] = words[i];
}

KEEP void neighbours(void) {
    for (int i = 0; i < 7; i++) left = 1;
    for (int i = 0; i < 3; i++) record.value = right;
}

KEEP void *work(void *counter) {
    for (int i = 0; i < 100000; i++) *(volatile uint32_t *)counter += words[0];
    return NULL;
}

int main(int count, char **arguments) {
    fill();
    pack();
    neighbours();
    /* The second round's threads take over the counters of the first. */
    for (int round = 0; round < 2; round++) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)&by_threads[i]);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    }
    for (int i = 0; i < count; i++) puts(arguments[i]);
    return count - 1;
}
