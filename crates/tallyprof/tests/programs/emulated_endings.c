/* A parent and its child each write `total` a million times. The argument says how it all ends. */
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

volatile int total;

int main(int count, char **arguments) {
    const char *ending = count > 1 ? arguments[1] : "";
    total = 0;
    pid_t child = fork();
    for (int i = 0; i < 1000000; i++) total = i;
    if (child == 0) _exit(0);
    wait(NULL);
    execl("/no/such/program", "program", (char *)NULL);
    if (strcmp(ending, "kill") == 0) raise(SIGKILL);
    if (strcmp(ending, "exec") == 0) execl("/bin/sh", "sh", "-c", "exit 7", (char *)NULL);
}
