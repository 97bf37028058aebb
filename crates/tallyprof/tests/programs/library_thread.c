/* Has the C library start a thread of its own. Right: afterwards 0.30 s. */
#include "burn.h"
#include <signal.h>
static void never(union sigval value) { (void)value; }
void afterwards(void) { BURN(300); }
int main(void)
{
    struct sigevent event = { .sigev_notify = SIGEV_THREAD, .sigev_notify_function = never };
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &event, &timer)) return 1;
    afterwards();
}
