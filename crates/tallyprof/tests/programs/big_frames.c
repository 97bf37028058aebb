/* Right: main takes 1.20 s, and each of its four callees 0.30 s. */
#include "burn.h"
KEEP static void spin(const volatile char *unused) { (void)unused; BURN(300); }
KEEP static void unused_buffer(void) { volatile char path[32768]; path[0] = 0; spin(path); }
KEEP static void local_array(void) { volatile char grid[320000]; for (int i = 0; i < 320000; i++) grid[i] = 0; spin(grid); }
KEEP static void same_array(void) { local_array(); __asm__ volatile(""); }
KEEP static void first_caller(void) { local_array(); __asm__ volatile("nop"); }
KEEP static void descend(int depth) { volatile char local[100] = { 0 }; if (depth) descend(depth - 1); else spin(local); local[1] = 1; }
int main(void) { unused_buffer(); first_caller(); same_array(); descend(5000); return 0; }
