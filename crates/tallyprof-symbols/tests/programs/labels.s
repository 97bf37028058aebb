# Hand-written code: symbols without sizes, and unwinding entries that start at no symbol.
    .text
    .globl main, bare
    .type main, @function
    .type bare, @function
main:
    .cfi_startproc
    nop
inner_label:
    ret
    .cfi_endproc
    int3
    int3
bare:
    push %rbx
    pop %rbx
    ret
    .cfi_startproc
    nop
    ret
    .cfi_endproc
    .cfi_startproc
    nop
    .type padded, @function
padded:
    ret
    .size padded, 1
    .cfi_endproc
    .section .note.GNU-stack, "", @progbits
