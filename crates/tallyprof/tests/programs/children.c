/* Starts itself again in every way, with no environment where it can. Right: in_child 6 calls, before 1. */
#define _GNU_SOURCE
#include <spawn.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
void before(void) { }
void in_child(void) { }
int main(int argc, char **argv)
{
    char *again[] = { argv[0], "child", 0 }, *nothing[] = { 0 };
    pid_t child;
    if (argc > 1) { in_child(); return 0; }
    before();
    if (!fork()) execve(argv[0], again, nothing);
    if (!vfork()) { execle(argv[0], argv[0], "child", (char *)0, nothing); _exit(1); }
    if (!syscall(SYS_fork)) { in_child(); _exit(0); }
    posix_spawn(&child, argv[0], 0, 0, again, nothing);
    int failed = system("./prog child; env -i ./prog child");
    while (wait(0) > 0) { }
    return failed;
}
