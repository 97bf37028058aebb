//! The hooks that `-pg` calls: the hot path.
//!
//! They change only r11 and the flags, which no function expects to survive to its entry. Scratch
//! registers are parked in the red zone, which signal handlers skip. Each change to a table is one
//! instruction, so a handler that counts calls of its own may interrupt anywhere.

use core::arch::{global_asm, naked_asm};
use core::mem::offset_of;

use super::early::{EARLY_CALLS, EARLY_CAPACITY, EARLY_COUNT};
use super::tables;
use crate::gate::{GATE, MODE, Mode};
use crate::layout::{self, ArcSlot};
use crate::thread::ThreadState;

/// Counts the call if its arc is in the first slot tried, and else leaves it to `tallyprof_search`.
macro_rules! hook {
    ($name:ident, $kind:expr, $caller:literal, $find_caller:literal) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            naked_asm!(
                ".p2align 6",
                ".cfi_startproc",
                "mov [rsp - 8], rax",
                "mov rax, [rip + {gate}]",
                "test rax, rax",
                "jz 2f",
                "imul r11, [rsp], {callee_factor}",
                concat!("add r11, ", $caller),
                "shl r11, {hash_shift}",
                // The mask first: if a handler grows the table in between, the slot is still inside it.
                "and r11, fs:[rax + 8]",
                "add r11, fs:[rax]",
                "mov rax, [rsp]",
                "cmp rax, [r11]",
                "jne 2f",
                concat!("mov rax, ", $caller),
                "cmp rax, [r11 + 8]",
                "jne 2f",
                "inc qword ptr [r11 + 16]",
                "mov rax, [rsp - 8]",
                "ret",
                "2:",
                "mov [rsp - 16], rdi; mov [rsp - 24], rsi; mov [rsp - 32], rdx; mov [rsp - 40], rcx",
                "mov rdi, [rsp]",
                concat!("mov rsi, ", $caller),
                $find_caller,
                "mov edx, {kind}",
                "jmp tallyprof_search",
                ".cfi_endproc",
                gate = sym GATE,
                callee_factor = const layout::CALLEE_FACTOR,
                hash_shift = const layout::HASH_SHIFT,
                kind = const $kind,
            )
        }
    };
}

// `mcount` is called once the frame is set up, `__fentry__` before. A nested function pushes its
// static chain around the call of `__fentry__`, which shows as `pop r10` at the return address.
hook!(mcount, layout::HOOK_MCOUNT, "[rbp + 8]", "");
hook!(_mcount, layout::HOOK_MCOUNT, "[rbp + 8]", "");
hook!(__fentry__, layout::HOOK_FENTRY, "[rsp + 8]", "cmp word ptr [rdi], 0x5a41; cmove rsi, [rsp + 16]");

/// Counts one call as a hook would.
#[unsafe(naked)]
pub extern "C" fn count_call(callee: u64, caller: u64, hook: u64) {
    naked_asm!(".cfi_startproc", "jmp tallyprof_search", ".cfi_endproc")
}

/// The slow path of a trampoline, which has saved rax and rcx, and put the caller and callee there.
#[unsafe(naked)]
#[unsafe(export_name = "tallyprof_search_patched")]
pub extern "C" fn count_patched() {
    naked_asm!(
        ".cfi_startproc",
        ".irp register, r11, rdi, rsi, rdx; push \\register; .cfi_adjust_cfa_offset 8; .endr",
        "movsxd rdi, ecx",
        "mov edx, ecx; and edx, {hook_mask}",
        "mov rsi, rax",
        "call tallyprof_search",
        ".irp register, rdx, rsi, rdi, r11; pop \\register; .cfi_adjust_cfa_offset -8; .endr",
        "ret",
        ".cfi_endproc",
        hook_mask = const layout::HOOK_MASK,
    )
}

global_asm!(
    // Finds or adds the arc (rdi callee, rsi caller, edx hook), then restores the parked registers.
    ".p2align 6",
    ".globl tallyprof_search; .hidden tallyprof_search; .type tallyprof_search, @function",
    "tallyprof_search:",
    ".cfi_startproc",
    "mov rcx, [rip + {gate}]",
    "test rcx, rcx",
    "jz .Lgate_closed",
    "imul rax, rdi, {callee_factor}",
    "add rax, rsi",
    "shl rax, {hash_shift}",
    ".Lprobe:",
    "and rax, fs:[rcx + 8]",
    "mov r11, fs:[rcx]",
    "add r11, rax",
    "cmp rdi, [r11]",
    "jne .Lnot_this_arc",
    "cmp rsi, [r11 + 8]",
    "jne .Lnot_this_arc",
    "dec qword ptr fs:[rcx + {misses_left}]",
    "js .Lneed_table",
    "inc qword ptr [r11 + 16]",
    ".Ldone:",
    "mov rax, [rsp - 8]; mov rdi, [rsp - 16]; mov rsi, [rsp - 24]; mov rdx, [rsp - 32]; mov rcx, [rsp - 40]",
    "ret",
    ".Lnot_this_arc:",
    "add rax, {stride_bytes}",
    "cmp qword ptr [r11], 0",
    "jne .Lprobe",
    "dec qword ptr fs:[rcx + {room}]",
    "js .Lneed_table",
    // No lock prefix: only this thread's signal handlers compete for the slot.
    "xor eax, eax",
    "mov ecx, {claimed}",
    "cmpxchg [r11], rcx",
    "jne tallyprof_search",
    "mov [r11 + 8], rsi; mov qword ptr [r11 + 16], 1; mov [r11 + 24], rdx",
    "mov [r11], rdi",
    "jmp .Ldone",
    ".Lgate_closed:",
    "cmp byte ptr [rip + {mode}], {counting}",
    "ja .Ldone",
    "jb .Learly",
    ".Lneed_table:",
    "lea rsp, [rsp - 40]; .cfi_adjust_cfa_offset 40",
    "lea r11, [rip + {make_room}]",
    "call tallyprof_own_stack",
    "lea rsp, [rsp + 40]; .cfi_adjust_cfa_offset -40",
    "test al, al",
    "jnz tallyprof_search",
    "jmp .Ldone",
    // The loader may run a program's resolvers before it has even relocated this library.
    ".Learly:",
    "mov eax, 1",
    "lock xadd [rip + {early_count}], rax",
    "cmp rax, {early_capacity}",
    "jae .Ldone",
    "lea rax, [rax + 2 * rax]",
    "lea r11, [rip + {early_calls}]",
    "mov [r11 + 8 * rax], rdi; mov [r11 + 8 * rax + 8], rsi; mov [r11 + 8 * rax + 16], rdx",
    "jmp .Ldone",
    ".cfi_endproc",
    ".size tallyprof_search, . - tallyprof_search",
    gate = sym GATE,
    mode = sym MODE,
    counting = const Mode::Counting as u8,
    callee_factor = const layout::CALLEE_FACTOR,
    hash_shift = const layout::HASH_SHIFT,
    stride_bytes = const layout::PROBE_STRIDE * size_of::<ArcSlot>() as u64,
    claimed = const layout::CLAIMED,
    room = const offset_of!(ThreadState, room),
    misses_left = const offset_of!(ThreadState, misses_left),
    make_room = sym tables::make_room,
    early_count = sym EARLY_COUNT,
    early_capacity = const EARLY_CAPACITY,
    early_calls = sym EARLY_CALLS,
);
