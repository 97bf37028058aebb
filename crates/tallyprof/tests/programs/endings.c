/* Right for every ending: work 1 call and 0.20 s, and the exit status of a build without -pg. */
#include "burn.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void work(void) { BURN(200); }
int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    work();
    if (!strcmp(how, "_exit")) _exit(0);
    if (!strcmp(how, "term")) raise(SIGTERM);
    if (!strcmp(how, "kill")) raise(SIGKILL);
    if (!strcmp(how, "crash")) raise(SIGSEGV);
    if (!strcmp(how, "fail")) return 7;
    if (!strcmp(how, "chdir")) return chdir("elsewhere");
    if (!strcmp(how, "exec")) execl("./plain", "plain", (char *)0);
}
