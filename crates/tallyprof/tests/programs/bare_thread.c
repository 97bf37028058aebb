/* Makes a thread whose thread pointer leads nowhere. Right: exits with 0. */
#define _GNU_SOURCE
#include <sched.h>
#include <sys/wait.h>
static char stack[1 << 16];
int body(void *unused) { (void)unused; return 0; }
int main(void)
{
    int status;
    waitpid(clone(body, stack + sizeof stack, CLONE_VM | CLONE_SETTLS | SIGCHLD, 0, 0, 4096), &status, 0);
    return status != 0;
}
