/* The C library writes every byte of `cleared` and `copy`, and reads every byte of `source`. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

char cleared[1 << 16], source[1 << 16], copy[1 << 16];
atomic_int counter;

void *add(void *nothing) {
    for (int i = 0; i < 1000; i++) atomic_fetch_add(&counter, 1);
    return nothing;
}

int main(int count, char **arguments) {
    (void)arguments;
    memset(cleared, 0, sizeof cleared * (size_t)count);
    memcpy(copy, source, sizeof copy * (size_t)count);
    /* Once there is a thread, QEMU makes atomic operations in another way. */
    pthread_t thread;
    add(NULL);
    pthread_create(&thread, NULL, add, NULL);
    return pthread_join(thread, NULL);
}
