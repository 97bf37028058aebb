/* Right: body 10,000 calls and tick 30,000, with at most 4 threads alive beside main. */
#include <pthread.h>
void tick(void) { }
void *body(void *p) { tick(); tick(); tick(); return p; }
int main(void)
{
    for (int i = 0; i < 2500; i++) {
        pthread_t threads[4];
        for (int j = 0; j < 4; j++) pthread_create(&threads[j], 0, body, 0);
        for (int j = 0; j < 4; j++) pthread_join(threads[j], 0);
    }
}
