/* Starts threads that sleep for the given seconds at a time. Prints the share of a core that its parent then takes. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SECONDS = 3 };

static void *rest(void *seconds) {
    for (;;) sleep(*(unsigned *)seconds);
    return NULL;
}

static double seconds_of(clockid_t clock) {
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    static unsigned seconds;
    clockid_t parent;
    if (argc != 3 || clock_getcpuclockid(getppid(), &parent)) return 2;
    seconds = (unsigned)strtol(argv[2], NULL, 10);
    for (long count = strtol(argv[1], NULL, 10); count > 0; count--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, rest, &seconds)) return 1;
    }
    sleep(1);
    double before = seconds_of(parent);
    sleep(SECONDS);
    printf("%f\n", (seconds_of(parent) - before) / SECONDS);
    return 0;
}
