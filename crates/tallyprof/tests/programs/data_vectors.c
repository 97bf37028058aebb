/* Loops and copies that an optimiser would do with wide vectors, masks or inline moves. */
#include <string.h>

enum { COUNT = 4096 };
#define ALONE __attribute__((noinline))

float summand[COUNT], sum[COUNT];
int cleared[COUNT], mask[COUNT], masked[COUNT];
struct large { long words[500]; } large_from, large_to;
struct small { long words[3]; } small_from, small_to;
char text_from[64], text_to[64], moved[64], number_from[8], number_to[16];

ALONE void add(void) { for (int i = 0; i < COUNT; i++) sum[i] += summand[i]; }
ALONE void clear(void) { for (int i = 0; i < COUNT; i++) cleared[i] = 0; }
ALONE void alternate(void) { for (int i = 0; i < COUNT; i++) mask[i] = i & 1; }
ALONE void select_some(void) { for (int i = 0; i < COUNT; i++) if (mask[i]) masked[i] = i; }
ALONE void copy_large(void) { large_to = large_from; }
ALONE void copy_small(void) { small_to = small_from; }
ALONE void copy_text(void) { __builtin_memcpy(text_to, text_from, 40); }
ALONE void move_text(void) { memmove(moved + 1, moved, 33); }
ALONE void copy_number(void) { memcpy(number_to + 3, number_from + 1, 4); }

int main(void) {
    add();
    clear();
    alternate();
    select_some();
    copy_large();
    copy_small();
    copy_text();
    move_text();
    copy_number();
}
