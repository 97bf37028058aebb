/* Build at -O2. Right: outer and inner (a tail call) 3 calls each; folded (inlined) 0.30 s. */
#include "burn.h"
static inline __attribute__((always_inline)) void folded(void) { BURN(100); }
KEEP void inner(void) { folded(); }
KEEP void outer(void) { inner(); }
int main(void) { for (int i = 0; i < 3; i++) outer(); }
