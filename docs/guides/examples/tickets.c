/* Two threads each count their own sales. They share no data, and still slow each other down. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif
enum { SALES = 5000000 };

struct till {
    _Alignas(ALIGNMENT) atomic_long sold;
};
_Alignas(64) struct till tills[2];

static void *sell(void *argument) {
    struct till *till = argument;
    for (int i = 0; i < SALES; i++) atomic_fetch_add(&till->sold, 1);
    return NULL;
}

int main(void) {
    pthread_t sellers[2];
    for (int i = 0; i < 2; i++) pthread_create(&sellers[i], NULL, sell, &tills[i]);
    for (int i = 0; i < 2; i++) pthread_join(sellers[i], NULL);
    printf("%ld sold\n", tills[0].sold + tills[1].sold);
    return 0;
}
