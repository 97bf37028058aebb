/* Of the writes to `word` and to the block, only the 300 and the 5 after the reset count. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tallyprof.h"

volatile char word;
static volatile int *block;

static void *touch(void *times) {
    for (long i = 0; i < (long)times; i++) {
        word = 1;
        block[1] = 1;
    }
    return 0;
}

static void in_child(long times) {
    if (fork() == 0) _exit(touch((void *)times) != 0);
    wait(0);
}

/* With an argument, only 7 count: the child pauses first, and then its parent. */
static int pause_in_turn(void) {
    touch((void *)7);
    if (fork() == 0) {
        tallyprof_pause();
        _exit(0);
    }
    wait(0);
    tallyprof_pause();
    return touch((void *)1000) != 0;
}

int main(int argc, char **argv) {
    pthread_t thread;
    block = malloc(8);
    if (argv[argc > 0]) return pause_in_turn();
    touch((void *)1000);
    in_child(1000);
    tallyprof_reset();
    touch((void *)300);
    tallyprof_pause();
    touch((void *)1000);
    pthread_create(&thread, 0, touch, (void *)1000);
    pthread_join(thread, 0);
    in_child(1000);
    tallyprof_resume();
    touch((void *)5);
}
