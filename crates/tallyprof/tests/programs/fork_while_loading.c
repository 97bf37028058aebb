/* Right: first 600 calls, whatever state of dlopen the children were born in. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
static volatile int is_done;
void *load(void *p)
{
    for (int i = 0; i < 200; i++) {
        void *library = dlopen("./libfirst.so", RTLD_NOW);
        ((void (*)(int))dlsym(library, "run"))(3);
        dlclose(library);
    }
    is_done = 1;
    return p;
}
int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, load, 0);
    while (!is_done) { if (!fork()) _exit(0); wait(0); }
    pthread_join(thread, 0);
}
