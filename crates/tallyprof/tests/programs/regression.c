/* `step` is called 100 + EXTRA times. Each run adds its first argument to the file "log", and what it
   read from standard input. The run that makes the log as long as the second argument does what the
   third says: "exit", "kill" itself, or "wait" for a signal. */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef EXTRA
#define EXTRA 0
#endif

static volatile int steps;

__attribute__((noinline)) void step(void) { steps++; }

int main(int count, char **arguments) {
    for (int i = 0; i < 100 + EXTRA; i++) step();
    puts("the program's own output");
    FILE *log = fopen("log", "a");
    if (!log || count < 2) abort();
    fputs(arguments[1], log);
    for (int byte; (byte = getchar()) != EOF;) fputc(byte, log);
    long length = ftell(log);
    fclose(log);
    if (count < 4 || length != atol(arguments[2])) return 0;
    if (!strcmp(arguments[3], "kill")) raise(SIGKILL);
    if (!strcmp(arguments[3], "wait")) {
        fputs("waiting\n", stderr);
        pause();
    }
    return 7;
}
