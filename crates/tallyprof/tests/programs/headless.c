/* Its first thread ends. Another prints a line, waits for one, and burns 200 ms. */
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
static pthread_t first;
KEEP static void *survivor(void *p)
{
    pthread_join(first, 0);
    setbuf(stdout, 0);
    puts("ready");
    if (getchar() != EOF) BURN(200);
    return p;
}
int main(void)
{
    pthread_t other;
    first = pthread_self();
    pthread_create(&other, 0, survivor, 0);
    pthread_exit(0);
}
