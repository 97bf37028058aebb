//! x86-64: the thunks, and the relocations that can be led to them.

use core::arch::global_asm;

use super::calls::note_call;
use super::functions::FUNCTIONS;

const THUNK_BYTES: u64 = 16;

global_asm!(
    ".pushsection .text.tallyprof_thunks, \"ax\", @progbits",
    ".balign {thunk_bytes}",
    ".globl tallyprof_thunks; .hidden tallyprof_thunks; .type tallyprof_thunks, @function",
    "tallyprof_thunks:",
    ".cfi_startproc",
    ".set .Lthunk_index, 0",
    ".rept {count}",
    "endbr64",
    // mov r11d, with the index as a number and not as an address
    ".byte 0x41, 0xbb; .long .Lthunk_index",
    "jmp 2f",
    ".balign {thunk_bytes}",
    ".set .Lthunk_index, .Lthunk_index + 1",
    ".endr",
    "2: push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
    "mov rbp, rsp; .cfi_def_cfa_register rbp",
    ".irp register, rax, r9, r8, rcx, rdx, rsi, rdi; push \\register; .endr",
    "mov edi, r11d; mov rsi, rsp",
    "add rsp, -128; and rsp, -16",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movaps [rsp + 16 * \\n], xmm\\n; .endr",
    "call {note_call}",
    "mov r11, rax",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7; movaps xmm\\n, [rsp + 16 * \\n]; .endr",
    "lea rsp, [rbp - 56]",
    ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax; pop \\register; .endr",
    "pop rbp; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
    "jmp r11",
    ".cfi_endproc",
    ".size tallyprof_thunks, . - tallyprof_thunks",
    ".popsection",
    thunk_bytes = const THUNK_BYTES,
    count = const FUNCTIONS.len(),
    note_call = sym note_call,
);

pub fn thunk(index: usize) -> u64 {
    unsafe extern "C" {
        fn tallyprof_thunks();
    }
    tallyprof_thunks as *const () as u64 + THUNK_BYTES * index as u64
}

/// Relocations: of a word of data, of one in the global offset table, and of one that only a stub jumps through.
pub const ABSOLUTE: u32 = 1;
pub const GLOBAL_DATA: u32 = 6;
pub const JUMP_SLOT: u32 = 7;
