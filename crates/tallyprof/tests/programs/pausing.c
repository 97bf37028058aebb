/* Right: seen 2 calls and 0.20 s; unseen no call and no time. */
#include "burn.h"
void moncontrol(int on);
void seen(void) { BURN(100); }
void unseen(void) { BURN(200); }
int main(void) { seen(); moncontrol(0); unseen(); moncontrol(1); seen(); }
