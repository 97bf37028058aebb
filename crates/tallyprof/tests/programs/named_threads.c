/* Right: worker-1 and worker-2 each call `work` for 60 ms, and io calls `work` for 30 ms. idle does nothing but
   name itself. The first thread calls `work` for 20 ms. With arguments, it then becomes that command. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <string.h>
#include <unistd.h>

KEEP static void work(int ms) { BURN(ms); }

static void *run(void *name) {
    pthread_setname_np(pthread_self(), name);
    if (strcmp(name, "idle") != 0) work(strcmp(name, "io") == 0 ? 30 : 60);
    return NULL;
}

int main(int count, char **words) {
    char *names[] = {"worker-1", "worker-2", "io", "idle"};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, run, names[i]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    work(20);
    return count > 1 ? execv(words[1], words + 1) : 0;
}
