/* Two threads of unequal length. Its texts would be markup if a page took them for that. */
#include <pthread.h>
#include <stddef.h>

#include "../programs/burn.h"
#include "tallyprof.h"

static volatile long sink;

static inline __attribute__((always_inline)) void folded_in(void) {
    for (long i = 0; i < 30000000; i++) sink += i; /* </script><img src=x onerror=alert(1)> */
}

KEEP void leaf(void) { sink++; }

KEEP void work(long calls) {
    tallyprof_phase_begin("<b>\"phase\"</b>");
    for (long i = 0; i < calls; i++) leaf();
    folded_in();
    tallyprof_phase_end("<b>\"phase\"</b>");
    tallyprof_count("<i>count</i>", 1);
}

static void *helper(void *unused) {
    work(3000);
    return unused;
}

int main(void) {
    pthread_t thread;
    tallyprof_cycle_begin("round");
    pthread_create(&thread, NULL, helper, NULL);
    work(1000);
    pthread_join(thread, NULL);
    tallyprof_cycle_end("round");
    return 0;
}
