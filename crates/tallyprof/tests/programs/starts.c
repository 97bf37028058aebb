/* starts HOW [PROGRAM]: calls leaf 10 times, and starts itself or PROGRAM with no environment.
   Right: the child calls leaf 1,000 times, and works for 0.10 s in in_child. */
#define _GNU_SOURCE
#include "burn.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <wordexp.h>
extern int execveat(int, const char *, char *const[], char *const[], int) __attribute__((weak));
KEEP static int leaf(int x) { return x + 1; }
KEEP static void in_child(void) { BURN(100); }
int main(int argc, char **argv)
{
    char *again[] = { argc > 2 ? argv[2] : "./prog", 0 }, *nothing[] = { 0 };
    wordexp_t words;
    for (int x = 0; x < (argc < 2 ? 1000 : 10);) x = leaf(x);
    if (argc < 2) { in_child(); return 0; }
    clearenv();
    if (!strcmp(argv[1], "system")) return system(again[0]) != 0; /* NOLINT */
    if (!strcmp(argv[1], "popen")) return pclose(popen(again[0], "r")) != 0; /* NOLINT */
    if (!strcmp(argv[1], "wordexp")) return wordexp("$(./prog)", &words, 0);
    if (!strcmp(argv[1], "execlp")) return execlp(again[0], again[0], (char *)0);
    if (!strcmp(argv[1], "fexecve")) return fexecve(open(again[0], O_RDONLY), again, nothing);
    if (!strcmp(argv[1], "syscall")) return (int)syscall(SYS_execve, again[0], again, nothing);
    if (!strcmp(argv[1], "as-nobody")) return setgid(65534) || setuid(65534) || execv(again[0], again);
    if (execveat) return execveat(AT_FDCWD, again[0], again, nothing, 0);
    return (int)syscall(SYS_execveat, AT_FDCWD, again[0], again, nothing, 0);
}
