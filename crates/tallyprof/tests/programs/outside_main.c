/* Right: one call each of choose (by the loader), chosen, construct, at_exit and destruct. */
#include <stdlib.h>
void chosen(void) { }
__attribute__((used)) static void (*choose(void))(void) { return chosen; }
static void dispatch(void) __attribute__((ifunc("choose")));
void at_exit(void) { }
__attribute__((constructor)) void construct(void) { atexit(at_exit); }
__attribute__((destructor)) void destruct(void) { }
int main(void) { dispatch(); }
