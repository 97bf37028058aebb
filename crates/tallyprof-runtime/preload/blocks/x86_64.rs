//! x86-64: the hooks that rewritten code calls. It has stepped over the red zone, and all registers are live.

use core::arch::{global_asm, naked_asm};

use super::context::cross;
use super::system_calls::{before_system_call, in_child};
use crate::plan_layout::WATCHED_CALLS;

/// A system call overwrites rcx and r11 anyway.
#[unsafe(naked)]
pub extern "C" fn system_call() {
    naked_asm!(
        ".cfi_startproc",
        "lea r11, [rip + {work}]",
        ".irp number, {a}, {b}, {c}, {d}, {e}, {f}; lea ecx, [rax - \\number]; jrcxz 2f; .endr",
        "ret",
        "2: jmp tallyprof_with_arguments",
        ".cfi_endproc",
        work = sym before_system_call,
        a = const WATCHED_CALLS[0],
        b = const WATCHED_CALLS[1],
        c = const WATCHED_CALLS[2],
        d = const WATCHED_CALLS[3],
        e = const WATCHED_CALLS[4],
        f = const WATCHED_CALLS[5],
    )
}

#[unsafe(naked)]
pub extern "C" fn child() {
    naked_asm!(".cfi_startproc", "lea r11, [rip + {}]", "jmp tallyprof_with_arguments", ".cfi_endproc", sym in_child)
}

global_asm!(
    // Calls r11 on a stack of the runtime's, with the address of rax, rdi, rsi and rdx. Its result goes to rcx.
    ".globl tallyprof_with_arguments; .hidden tallyprof_with_arguments; .type tallyprof_with_arguments, @function",
    "tallyprof_with_arguments:",
    ".cfi_startproc",
    "pushfq; .cfi_adjust_cfa_offset 8",
    ".irp register, rdx, rsi, rdi, rax; push \\register; .cfi_adjust_cfa_offset 8; .endr",
    "cld",
    "mov rax, rsp",
    "call tallyprof_own_stack",
    "mov rcx, rax",
    ".irp register, rax, rdi, rsi, rdx; pop \\register; .cfi_adjust_cfa_offset -8; .endr",
    "popfq; .cfi_adjust_cfa_offset -8",
    "ret",
    ".cfi_endproc",
    ".size tallyprof_with_arguments, . - tallyprof_with_arguments",
);

/// It may run for each of millions of calls, so it stays on the program's stack and blocks no signal. The flags are dead.
#[unsafe(naked)]
#[unsafe(export_name = "tallyprof_own_within")]
pub extern "C" fn within() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; push \\register; .endr",
        "sub rsp, 256; and rsp, -16",
        ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movaps [rsp + 16 * \\number], xmm\\number; .endr",
        "mov edi, [rbp + 16]",
        "lea rsi, [rbp + 24 + 128]",
        "call {cross}",
        ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movaps xmm\\number, [rsp + 16 * \\number]; .endr",
        "lea rsp, [rbp - 72]",
        ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax; pop \\register; .endr",
        "pop rbp; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
        "ret",
        ".cfi_endproc",
        cross = sym cross,
    )
}
