/* Prints a line, and starts up to 1,000 threads until it gets one. Then the last 20 burn 25 ms each, and it ends. */
#include "burn.h"
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static int count;
static pthread_t threads[1000];
KEEP static void work(void) { BURN(25); }
static void *body(void *self)
{
    pthread_mutex_lock(&gate);
    if ((pthread_t *)self - threads >= count - 20) work();
    pthread_mutex_unlock(&gate);
    return 0;
}
int main(void)
{
    pthread_mutex_lock(&gate);
    setbuf(stdout, 0);
    puts("ready");
    for (; count < 20 || (count < 1000 && !poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 1)); count++)
        pthread_create(&threads[count], 0, body, &threads[count]);
    getchar();
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < count; i++) pthread_join(threads[i], 0);
}
