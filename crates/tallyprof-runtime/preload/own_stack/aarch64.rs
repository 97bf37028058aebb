//! aarch64: switching to one of the stacks.

use core::arch::{global_asm, naked_asm};
use core::mem::offset_of;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::stacks::{STACK_BYTES, STACK_COUNT, STACKS};
use crate::arch::{self, Syscall};
use crate::gate::{GATE, Gate};
use crate::kernel;

static HAS_SCALABLE_VECTORS: AtomicBool = AtomicBool::new(false);

/// Before any hook can come here.
pub fn prepare() {
    HAS_SCALABLE_VECTORS.store(arch::has_scalable_vectors(), Relaxed);
}

/// Calls `work` on a stack of the runtime's, with all signals blocked.
///
/// # Safety
/// `argument` must be valid for `work`.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_own_stack(argument: usize, work: unsafe extern "C" fn(usize)) {
    naked_asm!(".cfi_startproc", "mov x16, x0", "mov x17, x1", "b tallyprof_own_stack", ".cfi_endproc")
}

global_asm!(
    // Calls x17 with x16 as its argument, puts the result there, and keeps every other register. The vectors are saved
    // first, on the stack that it is called on, since any system call clears the upper parts of scalable ones.
    ".arch_extension sve",
    ".macro unless_forbidden bit, label",
    "adrp x0, {forbidden}; ldr x0, [x0, :lo12:{forbidden}]; tbnz x0, #\\bit, \\label",
    ".endm",
    ".macro set_signal_mask new, old",
    "unless_forbidden {mask_bit}, 4f",
    "mov x0, #2; add x1, x29, #\\new; add x2, x29, #\\old; mov x3, #8; mov x8, #{mask_call}; svc #0",
    "4:",
    ".endm",
    ".macro general operation",
    "\\operation x0, x1, [x29, #16]; \\operation x2, x3, [x29, #32]; \\operation x4, x5, [x29, #48]",
    "\\operation x6, x7, [x29, #64]; \\operation x8, x9, [x29, #80]; \\operation x10, x11, [x29, #96]",
    "\\operation x12, x13, [x29, #112]; \\operation x14, x15, [x29, #128]; \\operation x16, x17, [x29, #144]",
    ".endm",
    ".macro vectors operation",
    "ldr x0, [x29, #216]; cbz x0, 5f",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; \\operation p\\n, [sp, #\\n, mul vl]; .endr",
    "addvl x0, sp, #2",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "\\operation z\\n, [x0, #\\n, mul vl]",
    ".endr",
    "b 6f",
    "5:",
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
    "\\operation q\\n, [sp, #16 * \\n]",
    ".endr",
    "6:",
    ".endm",
    ".globl tallyprof_own_stack; .hidden tallyprof_own_stack; .type tallyprof_own_stack, %function",
    "tallyprof_own_stack:",
    ".cfi_startproc",
    "stp x29, x30, [sp, #-224]!; .cfi_def_cfa_offset 224; .cfi_offset x29, -224; .cfi_offset x30, -216",
    "mov x29, sp; .cfi_def_cfa_register x29",
    "general stp",
    // x18, the flags, the mask to set, the mask as it was, the stack's bit, the stack pointer, and the kind of vectors.
    "mrs x0, nzcv; stp x18, x0, [x29, #160]",
    "mov x0, #-1; stp x0, x0, [x29, #176]",
    "adrp x0, {has_sve}; ldrb w0, [x0, :lo12:{has_sve}]; str x0, [x29, #216]",
    "sub x1, sp, #512; cbz x0, 2f; addvl x1, sp, #-32; addvl x1, x1, #-2",
    "2: mov sp, x1; str x1, [x29, #200]",
    "vectors str",
    "set_signal_mask 176, 184",
    "2: adrp x3, {gate} + {taken}; add x3, x3, :lo12:{gate} + {taken}",
    "ldaxr x1, [x3]; eor x2, x1, #{all_taken}; cbnz x2, 3f",
    "yield",
    "unless_forbidden {yield_bit}, 2b",
    "mov x8, #{yield_call}; svc #0; b 2b",
    "3: rbit x2, x2; clz x2, x2; mov x4, #1; lsl x4, x4, x2; orr x1, x1, x4",
    "stxr w0, x1, [x3]; cbnz w0, 2b",
    "str x4, [x29, #192]",
    "adrp x0, {stacks}; add x0, x0, :lo12:{stacks}; add x2, x2, #1; add x0, x0, x2, lsl #{stack_bits}",
    "mov sp, x0",
    "ldp x0, x17, [x29, #144]; blr x17; str x0, [x29, #144]",
    "ldp x4, x0, [x29, #192]; mov sp, x0",
    "adrp x3, {gate} + {taken}; add x3, x3, :lo12:{gate} + {taken}",
    "2: ldxr x1, [x3]; bic x1, x1, x4; stlxr w0, x1, [x3]; cbnz w0, 2b",
    // No mask has all its bits, so this tells that none was set.
    "ldr x0, [x29, #184]; cmn x0, #1; b.eq 4f",
    "set_signal_mask 184, 176",
    "vectors ldr",
    "ldp x18, x0, [x29, #160]; msr nzcv, x0",
    "general ldp",
    "mov sp, x29; ldp x29, x30, [sp], #224; .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30",
    "ret",
    ".cfi_endproc",
    ".size tallyprof_own_stack, . - tallyprof_own_stack",
    has_sve = sym HAS_SCALABLE_VECTORS,
    forbidden = sym kernel::FORBIDDEN,
    mask_bit = const Syscall::Sigprocmask.bit().ilog2(),
    mask_call = const Syscall::Sigprocmask.number(),
    yield_bit = const Syscall::Yield.bit().ilog2(),
    yield_call = const Syscall::Yield.number(),
    gate = sym GATE,
    taken = const offset_of!(Gate, stacks),
    all_taken = const (1 << STACK_COUNT) - 1,
    stacks = sym STACKS,
    stack_bits = const STACK_BYTES.ilog2(),
);
