/* Spends 0.30 s on calls that do nothing, so most samples are in trampolines. Right: all under driver. */
#include <time.h>
int early_call(int), tiny(int), loops_around_call(int);
void driver(void)
{
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        for (int i = 0; i < 10000; i++) { early_call(0); tiny(0); loops_around_call(2); }
}
int main(void) { driver(); }
