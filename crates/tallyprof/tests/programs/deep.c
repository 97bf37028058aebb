/* deep LEVELS: recurses so far. deep 0: takes one frame of 100 kB. Right: bottom 0.20 s, under through. */
#include "burn.h"
#include <stdlib.h>
void bottom(void) { BURN(200); }
void descend(int levels) { if (levels > 1) descend(levels - 1); else bottom(); }
void large_frame(void) { volatile char frame[100000]; frame[0] = 0; bottom(); (void)frame[0]; }
void through(int levels) { if (levels) descend(levels); else large_frame(); }
int main(int argc, char **argv) { through(argc > 1 ? atoi(argv[1]) : 0); }
