/* Says when work is done, and then waits for a signal. */
#include <stdio.h>
#include <unistd.h>
void work(void) { }
int main(void) { work(); puts("ready"); fflush(stdout); pause(); }
