# Functions whose first five bytes are awkward. Each takes and returns an int; entries.c checks them.
        .intel_syntax noprefix
        .macro function name, align=4
        .p2align \align
        .globl \name
        .type \name, @function
\name:  .cfi_startproc
        .endm
        .macro end name
        .cfi_endproc
        .size \name, . - \name
        .endm
        .macro pushes register
        push \register
        .cfi_adjust_cfa_offset 8
        .endm
        .macro pops register
        pop \register
        .cfi_adjust_cfa_offset -8
        .endm

        .data
seven:  .long 7
slot:   .quad helper
        .text

function helper
        lea eax, [rdi + 1]
        ret
end helper

function with_endbr
        endbr64
1:      dec edi
        jg 1b
        lea eax, [rdi + 2]
        ret
end with_endbr

function relative_operand
        imul eax, [rip + seven], 3
        ret
end relative_operand

function early_branch
        test edi, edi
        js 1f
        mov eax, 1
        ret
1:      mov eax, 2
        ret
end early_branch

function without_long_form
        mov ecx, edi
        jrcxz 1f
        mov eax, 1
        ret
1:      mov eax, 2
        ret
end without_long_form

function early_call
        pushes rax
        call helper
        pops rcx
        ret
end early_call

function early_call_by_slot
        pushes rax
        call [rip + slot]
        pops rcx
        ret
end early_call_by_slot

# The call returns to the fourth byte.
function short_call
        pushes rax
        call rsi
        pops rcx
        ret
end short_call

function loops_to_entry
        mov eax, 9
        dec edi
        jg loops_to_entry
        ret
end loops_to_entry

function loops_from_afar
        mov eax, 8
        .skip 2000, 0x90
        dec edi
        jg 1f
        ret
1:      .byte 0xe9
        .long loops_from_afar - . - 4
end loops_from_afar

# Calls helper so many times.
function loops_around_call
        pushes rbx
        mov ebx, edi
1:      mov edi, ebx
        call helper
        dec ebx
        jg 1b
        pops rbx
        ret
end loops_around_call

# The first byte of a jump cannot be spared.
function table_into_start
        cdq
.Lagain:
        dec edi
        xor eax, eax
        test edi, edi
        setle al
        lea rcx, [rip + .Ltable]
        movsxd rax, dword ptr [rcx + 4 * rax]
        add rax, rcx
        jmp rax
.Ldone: mov eax, 6
        ret
end table_into_start

function table_to_entry
.Ltop:  dec edi
        setle al
        movzx eax, al
        lea rcx, [rip + .Lpointers]
        jmp [rcx + 8 * rax]
.Lout:  mov eax, 5
        ret
end table_to_entry

        .section .rodata
.Ltable:
        .long .Lagain - .Ltable, .Ldone - .Ltable
        .data
        .p2align 3
        .quad 0
.Lpointers:
        .quad .Ltop, .Lout
        .text

function tiny_before_padding
        ret
end tiny_before_padding

# Keeps its argument below the stack pointer while its cold part runs, which loops to the entry.
function has_cold_part
.Lhot:  mov [rsp - 8], edi
        test edi, edi
        jg has_cold_part.cold
        lea eax, [rdi + 4]
        ret
end has_cold_part

        .section .text.unlikely, "ax"
        .type has_cold_part.cold, @function
has_cold_part.cold:
        .cfi_startproc
        mov edi, [rsp - 8]
        dec edi
        jmp .Lhot
end has_cold_part.cold
        .text

# No padding is near these four.
function roomy
        .rept 70
        inc edi
        .endr
        mov eax, edi
        ret
end roomy
function tiny, 0
        mov eax, edi
        ret
end tiny
function one_byte, 0
        ret
end one_byte

# Returns 0 if every register has survived a call of tiny_before_padding.
function registers_survive, 0
        .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        mov \register, -12345
        .endr
        pcmpeqd xmm15, xmm15
        call tiny_before_padding
        .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
        cmp \register, -12345
        jne 1f
        .endr
        movd eax, xmm15
        inc eax
        ret
1:      mov eax, 1
        ret
end registers_survive

        .section .note.GNU-stack, "", @progbits
