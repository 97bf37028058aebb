/* 101 accesses to `word`, a copy, and a call into data_library.c. */
#include <string.h>

void use_library(void);

volatile int word;
char original[100], copy[100];

int main(void) {
    for (int i = 0; i < 100; i++) word = i;
    memcpy(copy, original, sizeof copy);
    use_library();
    return word != 99;
}
