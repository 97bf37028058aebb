/* many_libraries N: loads libraries/1.so to N.so, runs each, and unloads them. Right: first N calls. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    static void *loaded[4000];
    int count = argc > 1 ? atoi(argv[1]) : 0;
    for (int i = 0; i < count; i++) {
        char path[40];
        snprintf(path, sizeof path, "libraries/%d.so", i + 1); /* NOLINT */
        if (!(loaded[i] = dlopen(path, RTLD_NOW))) return 1;
        ((void (*)(int))dlsym(loaded[i], "run"))(1);
    }
    while (count--) dlclose(loaded[count]);
}
