/* A library whose constructor starts a thread that runs its code.
   With -DMAIN, the program. Right: tick is called as often as it prints. */
#include <pthread.h>
#include <stdio.h>
long stop_ticking(void);
#ifdef MAIN
int main(void) { printf("%ld\n", stop_ticking()); }
#else
static volatile long ticks;
static volatile int is_over;
static pthread_t thread;
static void tick(void) { ticks++; }
static void *run(void *unused) { while (!is_over) tick(); return unused; }
__attribute__((constructor)) static void start(void) { tick(); pthread_create(&thread, 0, run, 0); while (ticks < 2) { } }
long stop_ticking(void) { is_over = 1; pthread_join(thread, 0); return ticks; }
#endif
