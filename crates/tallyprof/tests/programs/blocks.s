# Code that is hard to move, and must be counted all the same.
        .include "annotated.s"

function nested_loops
        mov ecx, 10                     # 1
1:      mov edx, 100                    # 10
2:      dec edx                         # 1000
        jnz 2b                          # 1000
        loop 1b                         # 10
        jrcxz 3f                        # 1
        ud2                             # 0
3:      ret                             # 1
end nested_loops

function relative_table
        xor ecx, ecx                    # 1
        xor esi, esi                    # 1
1:      mov eax, ecx                    # 40
        and eax, 3                      # 40
        cmp eax, 4                      # 40
        ja 2f                           # 40
        lea rdx, [rip + .Lrelative]     # 40
        movsxd rax, dword ptr [rdx + rax * 4] # 40
        add rax, rdx                    # 40
        jmp rax                         # 40
.Lnever:
        add esi, 1000                   # 0
.Lfirst:
        add esi, 1                      # 10
.Lsecond:
        add esi, 2                      # 30
        jmp 2f                          # 30
.Lthird:
        add esi, 4                      # 10
2:      inc ecx                         # 40
        cmp ecx, 40                     # 40
        jb 1b                           # 40
        cmp esi, 110                    # 1
        jne wrong                       # 1
        ret                             # 1
end relative_table
        .section .rodata
        .p2align 2
.Lrelative:
        .long .Lfirst - .Lrelative, .Lsecond - .Lrelative, .Lsecond - .Lrelative, .Lthird - .Lrelative
        .long .Lnever - .Lrelative
        .text

function computed_goto
        lea rsi, [rip + .Lthread]       # 1
        xor edx, edx                    # 1
        lodsq                           # 1
        jmp rax                         # 1
.Ladd:  add edx, 3                      # 3
        lodsq                           # 3
        jmp rax                         # 3
.Ldouble:
        add edx, edx                    # 2
        add rsi, 8                      # 2
        jmp [rsi - 8]                   # 2
.Lstop: lea rax, [rip + 1f]             # 1
        jmp rax                         # 1
1:      cmp edx, 30                     # 1
        jne wrong                       # 1
        ret                             # 1
end computed_goto
        .section .data.rel.ro, "aw"
        .p2align 3
.Lthread:
        .quad .Ladd, .Ladd, .Ldouble, .Ladd, .Ldouble, .Lstop
        .text

function label_differences
        xor ecx, ecx                    # 1
        xor edi, edi                    # 1
1:      lea rsi, [rip + .Ldifferences]  # 4
        lea rdx, [rip + .Lbase]         # 4
        movsxd rax, dword ptr [rsi + rcx * 4] # 4
        inc ecx                         # 4
        add rax, rdx                    # 4
        jmp rax                         # 4
.Lbefore:
        add edi, 10                     # 2
        jmp 1b                          # 2
.Lbase: add edi, 1                      # 1
        jmp 1b                          # 1
.Lafter:
        cmp edi, 21                     # 1
        jne wrong                       # 1
        ret                             # 1
end label_differences
        .section .rodata
.Ldifferences:
        .long .Lbefore - .Lbase, 0, .Lbefore - .Lbase, .Lafter - .Lbase
        .text

# Sets all of them, and then clears all.
function live_flags
        mov edx, 0x8d5                  # 1
1:      push rdx                        # 2
        popfq                           # 2
        jmp 2f                          # 2
2:      jo 3f                           # 2
        lea rsi, [rsi + 1]              # 1
3:      lea rdi, [rip + 4f]             # 2
        jmp rdi                         # 2
4:      jc 5f                           # 2
        mov esi, 1                      # 1
5:      pushfq                          # 2
        pop rax                         # 2
        and eax, 0x8d5                  # 2
        cmp eax, edx                    # 2
        jne wrong                       # 2
        xor edx, 0x8d5                  # 2
        jz 1b                           # 2
        ret                             # 1
end live_flags

function carry_chain
        mov ecx, 50                     # 1
        mov rax, -1                     # 1
        stc                             # 1
1:      mov rdx, rax                    # 50
        adc rdx, 0                      # 50
        dec ecx                         # 50
        jnz 1b                          # 50
        jnc wrong                       # 1
        ret                             # 1
end carry_chain

function compares
        cmp edi, 5                      # 3
        jmp 1f                          # 3
1:      ret                             # 3
end compares

function reads_flags
        setz al                         # 1
        movzx eax, al                   # 1
        ret                             # 1
end reads_flags

function flags_across_calls
        mov edi, 5                      # 1
        call compares                   # 1
        jne wrong                       # 1
        mov edi, 4                      # 1
        call compares                   # 1
        jge wrong                       # 1
        mov edi, 5                      # 1
        lea rax, [rip + compares]       # 1
        call rax                        # 1
        call reads_flags                # 1
        cmp eax, 1                      # 1
        jne wrong                       # 1
        ret                             # 1
end flags_across_calls

# Fills it, passes through blocks that must save the flags and a system call, and reads it back.
function red_zone
        lea rdi, [rsp - 128]            # 1
        mov ecx, 128                    # 1
        mov eax, 0x5a                   # 1
        rep stosb                       # 1
        cmp ecx, 0                      # 1
        jmp 1f                          # 1
1:      jne wrong                       # 1
        mov eax, [rip + .Lgetpid]       # 1
        syscall                         # 1
        jne wrong                       # 1
        lea rdi, [rsp - 128]            # 1
        mov ecx, 128                    # 1
        mov eax, 0x5a                   # 1
        repe scasb                      # 1
        jne wrong                       # 1
        rep movsb                       # 1
        rep ret                         # 1
end red_zone
        .data
.Lgetpid:
        .long 39
.Lshared:
        .long 0
        .text

function over_lock
        mov ecx, 10                     # 1
1:      test cl, 1                      # 10
        jz 2f + 1                       # 10
2:      lock inc dword ptr [rip + .Lshared] # 10
        dec ecx                         # 10
        jnz 1b                          # 10
        cmp dword ptr [rip + .Lshared], 10 # 1
        jne wrong                       # 1
        ret                             # 1
end over_lock

function tiny_a
        inc eax                         # 5
        ret                             # 5
end tiny_a
function tiny_b
        inc eax                         # 2
        ret                             # 2
end tiny_b
function tiny_c
        jmp tiny_a                      # 1
end tiny_c

function consecutive_calls
        xor eax, eax                    # 1
        lea rdx, [rip + tiny_a]         # 1
        lea rsi, [rip + tiny_b]         # 1
        call tiny_a                     # 1
        call tiny_b                     # 1
        call tiny_c                     # 1
        call rdx                        # 1
        call rsi                        # 1
        call tiny_a                     # 1
        cmp eax, 6                      # 1
        jne wrong                       # 1
        jmp tiny_a                      # 1
end consecutive_calls

function tail_called
        add eax, 1                      # 7
        ret                             # 7
end tail_called

function push_and_call
        push rbx                        # 1
        call tail_called                # 1
        push rax                        # 1
        call tail_called                # 1
        pop rax                         # 1
        pop rbx                         # 1
        ret                             # 1
end push_and_call

function tail_calls
        test edi, 1                     # 5
        jnz tail_called                 # 5
        lea rdx, [rip + tail_called]    # 2
        jmp rdx                         # 2
end tail_calls

function with_cold_part
        mov ecx, 16                     # 1
1:      test cl, 7                      # 16
        jz with_cold_part.cold          # 16
.Lback: dec ecx                         # 16
        jnz 1b                          # 16
        ret                             # 1
end with_cold_part
        .section .text.unlikely, "ax"
function with_cold_part.cold
        add eax, 1                      # 2
        jmp .Lback                      # 2
end with_cold_part.cold
        .text

function wrong
        ud2                             # 0
end wrong

function main
        push rbx                        # 1
        call nested_loops               # 1
        call relative_table             # 1
        call computed_goto              # 1
        call label_differences          # 1
        call live_flags                 # 1
        call carry_chain                # 1
        call flags_across_calls         # 1
        call red_zone                   # 1
        call over_lock                  # 1
        call consecutive_calls          # 1
        call push_and_call              # 1
        call with_cold_part             # 1
        mov ebx, 5                      # 1
1:      mov edi, ebx                    # 5
        call tail_calls                 # 5
        dec ebx                         # 5
        jnz 1b                          # 5
        xor eax, eax                    # 1
        pop rbx                         # 1
        ret                             # 1
end main
