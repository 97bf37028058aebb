//! x86-64: the frame in which an allocator's function is called.

use core::arch::naked_asm;
use core::mem::offset_of;

use super::call::{AllocatorCall, after, before, unwind_through};

/// Takes the place of the function in r10. r11 says what that is.
#[unsafe(naked)]
#[unsafe(export_name = "tallyprof_track_allocation")]
pub extern "C" fn track() {
    naked_asm!(
        ".hidden tallyprof_track_allocation",
        ".cfi_startproc",
        ".cfi_personality 0x1b, {unwind_through}",
        "endbr64",
        "push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        ".irp register, r9, r8, rcx, rdx, rsi, rdi, r10, r11; push \\register; .endr",
        "lea rdi, [rbp - {below}]",
        "mov rsp, rdi; and rsp, -16",
        "call {before}",
        "mov r10, [rbp - 56]",
        "mov rdi, [rbp - 48]; mov rsi, [rbp - 40]; mov rdx, [rbp - 32]",
        "mov rcx, [rbp - 24]; mov r8, [rbp - 16]; mov r9, [rbp - 8]",
        "test al, al",
        "jnz 2f",
        ".cfi_remember_state",
        "leave; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
        "jmp r10",
        ".cfi_restore_state",
        "2: call r10",
        "lea rdi, [rbp - {below}]",
        "mov rsi, rax",
        "call {after}",
        "leave; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
        "ret",
        ".cfi_endproc",
        below = const offset_of!(AllocatorCall, caller),
        before = sym before,
        after = sym after,
        unwind_through = sym unwind_through,
    )
}
