//! aarch64: the frame in which an allocator's function is called.

use core::arch::naked_asm;
use core::mem::offset_of;

use super::call::{AllocatorCall, after, before, unwind_through};

/// Takes the place of the function in x9. x10 says what that is.
#[unsafe(naked)]
#[unsafe(export_name = "tallyprof_track_allocation")]
pub extern "C" fn track() {
    naked_asm!(
        ".hidden tallyprof_track_allocation",
        ".cfi_startproc",
        ".cfi_personality 0x1b, {unwind_through}",
        "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
        "mov x29, sp; .cfi_def_cfa_register x29",
        "stp x4, x5, [sp, #-16]!; stp x2, x3, [sp, #-16]!; stp x0, x1, [sp, #-16]!; stp x10, x9, [sp, #-16]!",
        "sub x0, x29, #{below}",
        "and sp, x0, #-16",
        "bl {before}",
        "mov w17, w0; ldur x16, [x29, #-56]",
        "ldp x0, x1, [x29, #-48]; ldp x2, x3, [x29, #-32]; ldp x4, x5, [x29, #-16]",
        "tbnz w17, #0, 2f",
        ".cfi_remember_state",
        "mov sp, x29; ldp x29, x30, [sp], #16; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30",
        "br x16",
        ".cfi_restore_state",
        "2: blr x16",
        "mov x1, x0; sub x0, x29, #{below}",
        "bl {after}",
        "mov sp, x29; ldp x29, x30, [sp], #16; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30",
        "ret",
        ".cfi_endproc",
        below = const offset_of!(AllocatorCall, caller),
        before = sym before,
        after = sym after,
        unwind_through = sym unwind_through,
    )
}
