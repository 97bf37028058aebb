//! aarch64: the hooks that `-pg` and trampolines call.
//!
//! They leave the flags alone. A count is changed between an exclusive load and its store, which a signal makes fail,
//! so a handler that counts calls of its own may interrupt anywhere.

use core::arch::{global_asm, naked_asm};
use core::mem::offset_of;

use super::early::{EARLY_CALLS, EARLY_CAPACITY, EARLY_COUNT};
use super::tables;
use crate::gate::{GATE, MODE, Mode};
use crate::layout::{self, ArcSlot};
use crate::thread::ThreadState;

/// It is called as any function is, with the return address of its caller.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn _mcount() {
    naked_asm!(
        ".cfi_startproc",
        "mov x3, x30; .cfi_register x30, x3",
        // `xpaclri`.
        "mov x30, x0; hint #7; mov x1, x30",
        "mov x30, x3; .cfi_restore x30",
        "mov x0, x30; mov x2, #{kind}",
        "b tallyprof_search",
        ".cfi_endproc",
        kind = const layout::HOOK_MCOUNT,
    )
}

/// Counts one call as a hook would.
#[unsafe(naked)]
pub extern "C" fn count_call(callee: u64, caller: u64, hook: u64) {
    naked_asm!(".cfi_startproc", "b tallyprof_search", ".cfi_endproc")
}

/// A trampoline has saved x16 and x17, and has put the callee in w17 and the caller on top of the stack.
#[unsafe(naked)]
#[unsafe(export_name = "tallyprof_search_patched")]
pub extern "C" fn count_patched() {
    naked_asm!(
        ".cfi_startproc",
        "stp x0, x30, [sp, #-64]!; .cfi_def_cfa_offset 64; .cfi_offset x30, -56",
        "stp x1, x2, [sp, #16]; stp x3, x4, [sp, #32]; stp x5, x6, [sp, #48]",
        "ldr x30, [sp, #64]; hint #7; mov x1, x30",
        "sxtw x0, w17; and x2, x17, #{hook_mask}",
        "bl tallyprof_search",
        "ldp x1, x2, [sp, #16]; ldp x3, x4, [sp, #32]; ldp x5, x6, [sp, #48]",
        "ldp x0, x30, [sp], #64; .cfi_def_cfa_offset 0; .cfi_restore x30",
        "ret",
        ".cfi_endproc",
        hook_mask = const layout::HOOK_MASK,
    )
}

global_asm!(
    // Finds or adds the arc (x0 callee, x1 caller, x2 hook). It changes x3 to x6, x16 and x17.
    ".p2align 6",
    ".globl tallyprof_search; .hidden tallyprof_search; .type tallyprof_search, %function",
    "tallyprof_search:",
    ".cfi_startproc",
    "adrp x3, {gate}; ldr x3, [x3, :lo12:{gate}]",
    "cbz x3, .Lgate_closed",
    "mrs x4, tpidr_el0; add x3, x3, x4",
    "mov w4, #{callee_factor} & 0xffff; movk w4, #{callee_factor} >> 16, lsl #16",
    "madd x4, x0, x4, x1; lsl x4, x4, #{hash_shift}",
    ".Lprobe:",
    // The mask first: if a handler grows the table in between, the slot is still inside it.
    "ldr x5, [x3, #8]; and x4, x4, x5; ldr x5, [x3]; add x5, x5, x4",
    "ldp x6, x16, [x5]; eor x17, x6, x0; eor x16, x16, x1; orr x16, x16, x17",
    "cbnz x16, .Lnot_this_arc",
    "add x5, x5, #16",
    "2: ldxr x6, [x5]; add x6, x6, #1; stxr w16, x6, [x5]; cbnz w16, 2b",
    ".Ldone: ret",
    ".Lnot_this_arc:",
    "mov w16, #{stride_bytes} & 0xffff; movk w16, #{stride_bytes} >> 16, lsl #16; add x4, x4, x16",
    "cbnz x6, .Lprobe",
    "ldr x6, [x3, #{room}]; sub x6, x6, #1; str x6, [x3, #{room}]",
    "tbnz x6, #63, .Lneed_table",
    "2: ldxr x6, [x5]; cbnz x6, tallyprof_search; mov x6, #{claimed}; stxr w16, x6, [x5]; cbnz w16, 2b",
    // The recorder must see the claim before the content, and that before the callee.
    "dmb ishst",
    "mov x6, #1; str x1, [x5, #8]; stp x6, x2, [x5, #16]",
    "stlr x0, [x5]",
    "ret",
    ".Lgate_closed:",
    "adrp x3, {mode}; ldrb w3, [x3, :lo12:{mode}]; cbz w3, .Learly",
    "eor w3, w3, #{counting}; cbnz w3, .Ldone",
    ".Lneed_table:",
    "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
    "adrp x17, {make_room}; add x17, x17, :lo12:{make_room}",
    "bl tallyprof_own_stack",
    "ldp x29, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
    "tbnz w16, #0, tallyprof_search",
    "ret",
    // The loader may run a program's resolvers before it has even relocated this library.
    ".Learly:",
    "adrp x3, {early_count}; add x3, x3, :lo12:{early_count}",
    "2: ldxr x4, [x3]; add x5, x4, #1; stxr w16, x5, [x3]; cbnz w16, 2b",
    "lsr x5, x4, #{early_bits}; cbnz x5, .Ldone",
    "adrp x3, {early_calls}; add x3, x3, :lo12:{early_calls}",
    "add x4, x4, x4, lsl #1; add x3, x3, x4, lsl #3",
    "stp x0, x1, [x3]; str x2, [x3, #16]",
    "ret",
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
    make_room = sym tables::make_room,
    early_count = sym EARLY_COUNT,
    early_bits = const EARLY_CAPACITY.ilog2(),
    early_calls = sym EARLY_CALLS,
);

const _: () = assert!(Mode::Starting as u8 == 0 && EARLY_CAPACITY.is_power_of_two());
