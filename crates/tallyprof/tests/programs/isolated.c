/* Loads a library that does not see the program's symbols; with an argument, into a new namespace.
   Right: in_library 1 call. */
#define _GNU_SOURCE
#include <dlfcn.h>
static void nothing(void) { }
int main(int argc, char **argv)
{
    (void)argv;
    const char *path = "./libshared.so";
    void *library = argc > 1 ? dlmopen(LM_ID_NEWLM, path, RTLD_NOW) : dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
    ((void (*)(void (*)(void)))dlsym(library, "in_library"))(nothing);
}
