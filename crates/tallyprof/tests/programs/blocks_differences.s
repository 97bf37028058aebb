# Label differences as clang and gcc write them at -O0 without PIE. Each label is also reached by falling through.
        .include "annotated.s"

function through_the_stack
        movsxd rax, dword ptr [.Lfor_stack + rdi * 4] # 3
        lea rax, [rax + 1f]             # 3
        mov [rsp - 8], rax              # 3
        jmp 4f                          # 3
1:      add esi, 1                      # 1
2:      add esi, 2                      # 2
3:      add esi, 3                      # 3
        ret                             # 3
4:      mov rax, [rsp - 8]              # 3
        jmp rax                         # 3
end through_the_stack
        .section .rodata
        .p2align 2
.Lfor_stack:
        .long 0, 2b - 1b, 3b - 1b
        .text

function by_addition
        mov eax, [.Lfor_addition + rdi * 4] # 3
        cdqe                            # 3
        add rax, offset 1f              # 3
        jmp rax                         # 3
1:      add esi, 1                      # 1
2:      add esi, 2                      # 2
3:      add esi, 3                      # 3
        ret                             # 3
end by_addition
        .section .rodata
.Lfor_addition:
        .long 0, 2b - 1b, 3b - 1b
        .text

function main
        mov edi, 2                      # 1
        xor esi, esi                    # 1
1:      call through_the_stack          # 3
        call by_addition                # 3
        dec edi                         # 3
        jns 1b                          # 3
        lea eax, [rsi - 28]             # 1
        ret                             # 1
end main
