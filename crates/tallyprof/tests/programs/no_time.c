/* Right: about 0.5 s of CPU under in_libc, and none under waits. */
#include <string.h>
#include <time.h>
#include <unistd.h>
static char buf[1 << 22];
void in_libc(void) { while (clock() < CLOCKS_PER_SEC / 2) memset(buf, 1, sizeof buf); }
void waits(void) { usleep(500000); }
int main(void) { in_libc(); waits(); }
