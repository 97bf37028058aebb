/* Right: reads 0.30 s, nearly all of it in the kernel; computes 0.30 s. */
#include "burn.h"
#include <fcntl.h>
#include <unistd.h>
static char buffer[1 << 20];
void reads(void)
{
    int file = open("/dev/urandom", O_RDONLY);
    while (clock() < CLOCKS_PER_SEC * 3 / 10 && read(file, buffer, sizeof buffer) > 0) { }
}
void computes(void) { BURN(300); }
int main(void) { reads(); computes(); }
