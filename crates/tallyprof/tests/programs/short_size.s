# main calls `cut` three times, and exits with 0 if all is well. The symbol covers only SIZE bytes of it.
        .intel_syntax noprefix
        .text
        .globl main
        .type cut, @function
cut:    .cfi_startproc
        .ifdef HOOK
        call [rip + __fentry__@GOTPCREL]
        .endif
        add edi, 1
        add edi, 2
        add edi, 3
        mov eax, edi
        ret
        .cfi_endproc
        .size cut, SIZE

        .ifdef INNER
        .type inner, @function
        .set inner, cut + SIZE
        .size inner, . - inner
        .endif

        .type main, @function
main:   .cfi_startproc
        xor edi, edi
        .rept 3
        call cut
        .endr
        sub eax, 18
        ret
        .cfi_endproc
        .size main, . - main

        .section .note.GNU-stack, "", @progbits
