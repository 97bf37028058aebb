/* Spends its time calling a tiny function of the C library. Right: its stub has time, and no count. */
#include <stdlib.h>
int main(void) { for (volatile long i = 0; i < 200000000; i++) i = labs(i); }
