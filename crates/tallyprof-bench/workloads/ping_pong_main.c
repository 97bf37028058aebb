/* Two threads wake each other through pipes, and do nothing else. With a second argument they share one CPU. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *answer(void *unused) {
    char ball;
    while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1) {
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1, played = 0;
    char ball = 0;
    if (argc > 2) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        if (sched_setaffinity(0, sizeof one, &one)) return 1;
    }
    if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, answer, NULL)) return 1;
    while (played < rounds && write(there[1], &ball, 1) == 1 && read(back[0], &ball, 1) == 1) played++;
    close(there[1]);
    pthread_join(thread, NULL);
    printf("%ld\n", played);
    return 0;
}
