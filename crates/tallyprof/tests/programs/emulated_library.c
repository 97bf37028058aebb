/* Built twice, with another NAME each time. */
#ifndef NAME
#define NAME first
#endif

/* Not zero, or the loader would clear it. */
volatile int NAME = 1;

void touch(int times) {
    for (int i = 0; i < times; i++) NAME = i;
}
