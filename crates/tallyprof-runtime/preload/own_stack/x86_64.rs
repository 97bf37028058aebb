//! x86-64: switching to one of the stacks.

use core::arch::{global_asm, naked_asm};
use core::mem::offset_of;

use super::stacks::{STACK_BYTES, STACK_COUNT, STACKS};
use crate::arch::Syscall;
use crate::gate::{GATE, Gate};
use crate::kernel;

/// Calls `work` on a stack of the runtime's, with all signals blocked.
///
/// # Safety
/// `argument` must be valid for `work`.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_own_stack(argument: usize, work: unsafe extern "C" fn(usize)) {
    naked_asm!(".cfi_startproc", "mov rax, rdi", "mov r11, rsi", "jmp tallyprof_own_stack", ".cfi_endproc")
}

global_asm!(
    // Calls r11 with rax as its argument, and keeps every other register. It takes 112 bytes of the stack
    // that it is called on. The runtime is built for plain SSE2, which leaves the upper parts of the vector
    // registers alone.
    ".macro set_signal_mask new, old",
    "test qword ptr [rip + {forbidden}], {mask_bit}",
    "jnz 4f",
    "mov eax, {mask_call}; mov edi, 2; lea rsi, [rbp + \\new]; lea rdx, [rbp + \\old]; mov r10d, 8",
    "syscall",
    "4:",
    ".endm",
    ".globl tallyprof_own_stack; .hidden tallyprof_own_stack; .type tallyprof_own_stack, @function",
    "tallyprof_own_stack:",
    ".cfi_startproc",
    "push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
    "mov rbp, rsp; .cfi_def_cfa_register rbp",
    "push rdi; push rsi; push rdx; push rcx; push r8; push r9; push r10",
    // The function, its argument and then its result, the mask to set, and the mask as it was.
    "push r11; push rax; push -1; push -1",
    "set_signal_mask -80, -88",
    "2: mov rax, [rip + {gate} + {taken}]",
    "xor rax, {all_taken}",
    "bsf rcx, rax",
    "jnz 3f",
    "pause",
    "test qword ptr [rip + {forbidden}], {yield_bit}",
    "jnz 2b",
    "mov eax, {yield_call}",
    "syscall",
    "jmp 2b",
    "3: lock bts qword ptr [rip + {gate} + {taken}], rcx",
    "jc 2b",
    "push rcx",
    "imul rcx, rcx, {stack_bytes}",
    "lea rax, [rip + {stacks} + {stack_bytes} - 512]",
    "lea rsp, [rax + rcx]",
    "fxsave64 [rsp]",
    "mov rdi, [rbp - 72]",
    "call [rbp - 64]",
    "mov [rbp - 72], rax",
    "fxrstor64 [rsp]",
    "lea rsp, [rbp - 96]",
    "pop rcx",
    "lock btr qword ptr [rip + {gate} + {taken}], rcx",
    // No mask has all its bits, so this tells that none was set.
    "cmp qword ptr [rbp - 88], -1",
    "je 4f",
    "set_signal_mask -88, -80",
    "mov rax, [rbp - 72]",
    "lea rsp, [rbp - 56]",
    "pop r10; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
    "pop rbp; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
    "ret",
    ".cfi_endproc",
    ".size tallyprof_own_stack, . - tallyprof_own_stack",
    forbidden = sym kernel::FORBIDDEN,
    mask_bit = const Syscall::Sigprocmask.bit(),
    mask_call = const Syscall::Sigprocmask.number(),
    yield_bit = const Syscall::Yield.bit(),
    yield_call = const Syscall::Yield.number(),
    gate = sym GATE,
    taken = const offset_of!(Gate, stacks),
    all_taken = const (1 << STACK_COUNT) - 1,
    stacks = sym STACKS,
    stack_bytes = const STACK_BYTES,
);
