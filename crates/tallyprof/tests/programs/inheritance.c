/* Appends to the file `seen` which descriptors are open and which signals are ignored or blocked.
   Asked for its version, it poses as clang. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    if (count > 1 && !strcmp(words[1], "--version")) return puts("clang version 19") < 0;
    int descriptors = 0;
    for (int i = 0; i < 30; i++) descriptors |= (fcntl(i, F_GETFD) >= 0) << i;
    FILE *seen = fopen("seen", "a");
    if (!seen) return 1;
    fprintf(seen, "descriptors %x", descriptors);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, 0, &blocked);
    for (int i = 1; i < 32; i++) {
        struct sigaction action = {0};
        sigaction(i, 0, &action);
        if (action.sa_handler == SIG_IGN) fprintf(seen, " ignores %d", i);
        if (sigismember(&blocked, i)) fprintf(seen, " blocks %d", i);
    }
    fputs("\n", seen);
    return fclose(seen);
}
