# For programs that state, after each instruction, how often it runs. Each exits with 0 if all is well.
        .intel_syntax noprefix
        .macro function name
        .type \name, @function
\name:  .cfi_startproc
        .endm
        .macro end name
        .cfi_endproc
        .size \name, . - \name
        .endm
        .section .note.GNU-stack, "", @progbits
        .text
        .globl main
