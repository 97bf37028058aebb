/* Each library takes the address of the one before. Right: first 3 + 7 calls, other 5. */
#include <dlfcn.h>
void use(const char *path, int times)
{
    void *library = dlopen(path, RTLD_NOW);
    ((void (*)(int))dlsym(library, "run"))(times);
    dlclose(library);
}
int main(void) { use("./libfirst.so", 3); use("./libother.so", 5); use("./libfirst.so", 7); }
