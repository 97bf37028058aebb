# The least that a program has which was instrumented by version 1 of the hooks, with a write of 8 bytes as those made it.
        .intel_syntax noprefix
        .section .note.GNU-stack, "", @progbits
        .section .note.tallyprof, "a", @note
        .balign 4
        .long 10, 4, 1
        .asciz "tallyprof"
        .balign 4
        .long link - .

        .bss
        .balign 64
link:   .zero 64
        .type written, @object; .size written, 8
written: .zero 8

        .text
        .type __tsan_write8, @function
__tsan_write8:
        .cfi_startproc
        mov rax, [rip + link]
        test rax, rax
        jz 1f
        mov rax, fs:[rax]
        # The last word of the tags that they look through.
        cmp qword ptr [rax + 0x901000 + 17 * (8 * 65536 + 192) + 8 * 65535], 0
        jne 1f
        mov edx, 1
        mov esi, 8
        jmp [rip + link + 8]
1:      ret
        .cfi_endproc
        .size __tsan_write8, . - __tsan_write8

        .globl main; .type main, @function
main:   .cfi_startproc
        push rbx; .cfi_adjust_cfa_offset 8
        mov ebx, 300000
2:      lea rdi, [rip + written]
        call __tsan_write8
        dec ebx
        jnz 2b
        pop rbx; .cfi_adjust_cfa_offset -8
        xor eax, eax
        ret
        .cfi_endproc
        .size main, . - main
