#include <stdio.h>
#include <string.h>

#include "left/../shapes.h"

int left(int), right(int);

__attribute__((noinline)) void outer(void) {
    middle(); /* mark: outer */
}

int __internal_name(int x) { return x * 77; }
int public_name(int) __attribute__((weak, alias("__internal_name")));

__attribute__((cold, noinline)) void complain(int x) { printf("%d\n", x); }

int main(int count, char **words) {
    outer();
    return left(count) + right(count) + (int)strlen(words[0]);
}
