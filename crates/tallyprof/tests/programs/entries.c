/* Calls each function of entries.s 10 times. Right: exits with 0; helper has 30 + 50 calls more. */
#include <stdlib.h>
int helper(int);
#define CHECK(function, argument, result) do { \
    extern int function(int, int (*)(int)); \
    if (function(argument, helper) != (result)) exit(__LINE__); \
} while (0)
void tiny_before_padding(void), one_byte(void);
int main(void)
{
    for (int i = 0; i < 10; i++) {
        helper(0);
        CHECK(with_endbr, 5, 2);
        CHECK(relative_operand, 0, 21);
        CHECK(early_branch, i - 5, i < 5 ? 2 : 1);
        CHECK(without_long_form, i, i ? 1 : 2);
        CHECK(early_call, i, i + 1);
        CHECK(early_call_by_slot, i, i + 1);
        CHECK(short_call, i, i + 1);
        CHECK(loops_to_entry, 5, 9);
        CHECK(loops_from_afar, 5, 8);
        CHECK(loops_around_call, 5, 2);
        CHECK(table_into_start, 5, 6);
        CHECK(table_to_entry, 5, 5);
        CHECK(has_cold_part, 5, 4);
        CHECK(roomy, i, i + 70);
        CHECK(tiny, i, i);
        CHECK(registers_survive, 0, 0);
        one_byte();
    }
}
