# Tables and labels as they are in a program that is not position-independent.
        .include "annotated.s"

function absolute_table
        xor ecx, ecx                    # 1
        xor eax, eax                    # 1
1:      mov edx, ecx                    # 40
        and edx, 3                      # 40
        jmp [.Ltable + rdx * 8]         # 40
.Lfirst:
        add eax, 1                      # 10
.Lsecond:
        add eax, 2                      # 30
        jmp 2f                          # 30
.Lthird:
        add eax, 4                      # 10
2:      inc ecx                         # 40
        cmp ecx, 40                     # 40
        jb 1b                           # 40
        ret                             # 1
end absolute_table
        .section .rodata
        .p2align 3
.Ltable:
        .quad .Lfirst, .Lsecond, .Lsecond, .Lthird
        .text

function immediate_label
        mov edx, offset 1f              # 1
        jmp rdx                         # 1
1:      sub eax, 110                    # 1
        ret                             # 1
end immediate_label

function main
        call absolute_table             # 1
        mov edx, offset immediate_label # 1
        jmp rdx                         # 1
end main
