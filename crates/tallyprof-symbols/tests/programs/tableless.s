# Code without unwinding tables, which is never run. The labels are where the tests unwind from.
    .text
    .globl main
main:
    nop
before_push:
    push %rbx
after_push:
    test %edi, %edi
    jnz before_abort
    pop %rbx
    ret
before_abort:
    call abort@PLT
next_function:
    ret

tail_caller:
    sub $24, %rsp
before_tail_call:
    call next_function
    add $24, %rsp
    jmp *puts@GOTPCREL(%rip)

pusher:
    nop
in_pushing_loop:
    push %rax
    dec %ecx
    jnz in_pushing_loop
    add $64, %rsp
    ret

switcher:
    nop
before_switch:
    mov (%rdi), %rsp
    ret

restorer:
    mov $15, %eax
restorers_call:
    syscall
restorers_end:
    hlt
    .section .note.GNU-stack, "", @progbits
