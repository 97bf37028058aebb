/* The C library calls back into it, and then it sleeps. */
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 1000000 };
static unsigned numbers[COUNT];

static int compare(const void *one, const void *other) {
    return (*(const unsigned *)one > *(const unsigned *)other) - (*(const unsigned *)one < *(const unsigned *)other);
}

int main(void) {
    for (unsigned i = 0; i < COUNT; i++) numbers[i] = i * 2654435761U;
    qsort(numbers, COUNT, sizeof *numbers, compare);
    return usleep(200000);
}
