/* scribble SEED: writes random words all over the memory that it shares with the recorder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    char line[500];
    FILE *maps = fopen("/proc/self/maps", "r");
    srand(argc > 1 ? atoi(argv[1]) : 0);
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, "tallyprof-shared")) continue;
        long *words = (long *)strtoul(line, 0, 16);
        for (int i = 0; i < 2000; i++) words[rand() % 4096] = rand() % 2 ? rand() % 128 * 256 : (long)rand() << 33;
        _exit(0);
    }
    return 1;
}
