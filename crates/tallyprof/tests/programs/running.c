/* Prints a line, and waits for one. Then burns 200 ms in each of an old thread, an old child, a new thread and a new
   child, and prints another. Ends with its input. */
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
static int go[2];
static int await_go(void) { return read(go[0], &(char){ 0 }, 1) == 1; }
KEEP static void before(void) { BURN(100); }
KEEP static void *old_thread(void *p) { if (await_go()) BURN(200); return p; }
KEEP static void *new_thread(void *p) { BURN(200); return p; }
KEEP static int old_child(void) { if (await_go()) BURN(200); return 0; }
KEEP static int new_child(void) { BURN(200); return 0; }
int main(int argc, char **argv)
{
    pthread_t old, new;
    if (argc > 1) return new_child();
    if (pipe(go)) return 1;
    if (!fork()) { close(go[1]); return old_child(); }
    pthread_create(&old, 0, old_thread, 0);
    before();
    setbuf(stdout, 0);
    puts("ready");
    if (getchar() == EOF || write(go[1], "go", 2) != 2) return 1;
    pthread_create(&new, 0, new_thread, 0);
    if (!fork()) return execl("/proc/self/exe", argv[0], "child", (char *)0);
    pthread_join(old, 0);
    pthread_join(new, 0);
    while (wait(0) > 0) { }
    puts("done");
    while (getchar() != EOF) { }
}
