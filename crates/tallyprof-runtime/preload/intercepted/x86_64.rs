//! x86-64: the hooks around a system call. The code has stepped over the red zone, and only rcx and r11 are dead.

use core::arch::naked_asm;

use super::children::in_child;
use super::{FILTER, before};

#[unsafe(naked)]
pub extern "C" fn system_call() {
    naked_asm!(
        ".cfi_startproc",
        "movzx ecx, al",
        "lea r11, [rip + {filter}]",
        "movzx ecx, byte ptr [r11 + rcx]",
        "jrcxz 2f",
        "ret",
        "2: lea r11, [rip + {before}]",
        "jmp tallyprof_with_system_call",
        ".cfi_endproc",
        filter = sym FILTER,
        before = sym before,
    )
}

#[unsafe(naked)]
pub extern "C" fn child() {
    naked_asm!(".cfi_startproc", "lea r11, [rip + {}]", "jmp tallyprof_with_system_call", ".cfi_endproc", sym in_child)
}
