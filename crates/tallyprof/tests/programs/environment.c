/* Its own work does not depend on its environment, but that of the C library does. -DLENGTH sets how much it asks of `strlen`. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spinner.h"

#ifndef LENGTH
#define LENGTH 4000
#endif

SPINNER(work)

static char text[LENGTH + 1];

int main(void) {
    size_t (*volatile length)(const char *) = strlen;
    size_t sum = getenv("NO_SUCH_VARIABLE") || !setlocale(LC_ALL, "");
    memset(text, 'a', LENGTH);
    for (int call = 0; call < 2000; call++) sum += length(text);
    work(100000);
    printf("%d\n", sum > 0);
    return 0;
}
