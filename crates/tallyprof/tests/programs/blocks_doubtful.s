# The functions that state no counts cannot be moved safely. Those around them can.
        .include "annotated.s"

function helper
        add eax, 1                      # 4
        ret                             # 4
end helper

# Its data happens to be valid code.
function holds_data
        mov eax, [rip + 1f]
        sub eax, 0xc3c0ff90
        jmp helper
1:      .long 0xc3c0ff90
end holds_data

function data_after_call
        call 1f
        .long 0x90909090
1:      pop rax
        mov eax, [rax]
        sub eax, 0x90909090
        jmp helper
end data_after_call

function unknown_instruction
        xor eax, eax
        jz helper
        .byte 0x0f, 0x04, 0x0f, 0x0a
        ret
end unknown_instruction

# Runs the last 3 of its 8 steps.
function into_unrolled
        mov eax, -3
        lea rdx, [rip + 1f]
        lea rdx, [rdx + rdi * 2]
        jmp rdx
1:      .rept 8
        inc eax
        .endr
        jmp helper
end into_unrolled

function main
        push rbx                        # 1
        call holds_data                 # 1
        mov ebx, eax                    # 1
        call data_after_call            # 1
        add ebx, eax                    # 1
        call unknown_instruction        # 1
        add ebx, eax                    # 1
        mov edi, 5                      # 1
        call into_unrolled              # 1
        lea eax, [rax + rbx - 4]        # 1
        pop rbx                         # 1
        ret                             # 1
end main
