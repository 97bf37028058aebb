/* service PATTERN [then]: serves requests, in threads and children, until a file matches PATTERN.
   Right: prints the batches. Each has 400 requests, 300 of them in its cycle. A request writes 8 words in a block
   from each of two sites, which take turns at one address. With "then", goes on to do all that needs a recorder. */
#include "chores.h"
#include <glob.h>
static _Thread_local volatile long served;
KEEP static void fill(volatile long *block) { for (int i = 0; i < 8; i++) block[i] = i; }
KEEP static void from_here(void) { long *block = malloc(64); fill(block); free(block); }
KEEP static void from_there(void) { long *block = malloc(64); fill(block); free(block); }
KEEP static void request(void)
{
    tallyprof_phase_begin("request");
    from_here();
    from_there();
    served++;
    tallyprof_count("bytes", 3);
    tallyprof_phase_end("request");
}
static void *worker(void *p) { for (int i = 0; i < 100; i++) request(); return p; }
KEEP static void compute(void) { BURN(2); }
int main(int argc, char **argv)
{
    long batches = 0;
    glob_t found;
    alarm(200);
    do {
        pthread_t threads[2];
        tallyprof_cycle_begin("batch");
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, worker, 0);
        worker(0);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
        compute();
        tallyprof_cycle_end("batch");
        if (!fork()) _exit(!!worker(0));
        wait(0);
        batches++;
    } while (glob(argv[1], 0, 0, &found));
    if (argc > 2) chores();
    else printf("%ld\n", batches);
}
