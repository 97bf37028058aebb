/* chores() does all for which the runtime turns to the recorder, so often that a short wait each time would show.
   It needs plugin.c as ./libfirst.so. Right: prints "child" and "survived". */
#include "burn.h"
#include "repeat.h"
#include "tallyprof.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void *idle(void *p) { return p; }
static void *volatile kept;
static inline void chores(void)
{
    alarm(45);
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        void *library = dlopen("./libfirst.so", RTLD_NOW);
        ((void (*)(int))dlsym(library, "run"))(3);
        dlclose(library);
        pthread_create(&thread, 0, idle, 0);
        pthread_join(thread, 0);
        tallyprof_pause();
        tallyprof_resume();
    }
    tallyprof_reset();
    TIMES500(kept = malloc(8); free(kept);)
    for (int i = 0; i < 1500000; i++) tallyprof_count("enough to fill the backlog", 1);
    BURN(50);
    if (system("env echo child") == 0) puts("survived");
}
