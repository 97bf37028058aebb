// An exception passes through a call that was moved from an entry. Right: thrower 10 calls; prints 10.
#include <cstdio>
extern "C" int short_call(int, int (*)(int));
extern "C" __attribute__((noinline)) int thrower(int x) { throw x; }
extern "C" int early_call_of_thrower(int);
asm(".text; .type early_call_of_thrower, @function; early_call_of_thrower: .cfi_startproc;"
    "push %rax; .cfi_adjust_cfa_offset 8; call thrower; pop %rcx; .cfi_adjust_cfa_offset -8; ret;"
    ".cfi_endproc; .size early_call_of_thrower, . - early_call_of_thrower");
int main()
{
    int caught = 0;
    for (int i = 0; i < 10; i++) {
        try { i % 2 ? early_call_of_thrower(1) : short_call(1, thrower); } catch (int x) { caught += x; }
    }
    std::printf("%d\n", caught);
}
