//! x86-64: the hook of `--within`. The rewritten code has stepped over the red zone, and all registers are live.

use core::arch::naked_asm;

use super::context::cross;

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
