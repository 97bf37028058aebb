/* An interpreter that keeps its registers below the stack pointer. Trained with an argument, its step
   "rare" becomes a cold part that only a table leads to. Right: run 1,000 calls; prints 81000. */
#include <stdio.h>
__attribute__((noinline)) long run(const unsigned char *next)
{
    static void *steps[] = { &&add, &&halt, &&rare };
    long registers[8] = { 1, 2, 3, 4, 5, 6, 7, 8 };
    goto *steps[*next++];
add: registers[next[0]] += registers[next[1]]; next += 2; goto *steps[*next++];
rare: registers[next[0]] *= 3; next++; goto *steps[*next++];
halt: return registers[6] + registers[7];
}
unsigned char whole[] = { 0, 7, 1, 2, 7, 2, 6, 0, 6, 7, 1 }, training[] = { 0, 7, 1, 0, 6, 7, 1 };
int main(int argc, char **argv)
{
    long sum = 0;
    unsigned char *volatile code = argc > 1 ? training : whole;
    (void)argv;
    for (int i = 0; i < 1000; i++) sum += run(code);
    printf("%ld\n", sum);
}
