/* SPINNER(name) defines name(rounds), which runs 3 * rounds + 2 instructions. Flags are live between its blocks. */
#ifdef __cplusplus
#define SPINNER_LINKAGE extern "C"
#else
#define SPINNER_LINKAGE
#endif
#define SPINNER(name) \
    SPINNER_LINKAGE void name(long rounds); \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function; " #name ": .cfi_startproc;" \
            "mov %rdi, %rcx; 1: dec %rcx; jmp 2f; 2: jnz 1b; ret;" \
            ".cfi_endproc; .size " #name ", . - " #name "; .popsection");

/* For programs whose first argument names the function to run. */
#define WAY(name) if (argc > 1 && !strcmp(argv[1], #name)) name()
