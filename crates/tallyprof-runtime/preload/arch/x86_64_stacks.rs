//! x86-64: running on a stack of the runtime's own, and the frames of signals.

use core::arch::{global_asm, naked_asm};
use core::mem::offset_of;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::SeqCst;

use super::Syscall;
use crate::layout::REGISTERS;
use crate::process::{GATE, Gate};
use crate::signal_stack::{self, AltStack};
use crate::{handlers, sandbox, timer};

pub const RED_ZONE_BYTES: usize = 128;
/// That of the vector registers in it.
pub const SIGNAL_FRAME_ALIGNMENT: usize = 64;

/// Where signals cannot be blocked, the program's handlers run on these too.
const STACK_BYTES: usize = 64 << 10;

/// Threads that find them all taken wait.
const STACK_COUNT: usize = 16;

/// `Gate::stacks` has a bit for each. They need no system call, and only what is touched takes memory.
#[repr(C, align(4096))]
struct Stacks([[AtomicU64; STACK_BYTES / 8]; STACK_COUNT]);

static STACKS: Stacks = Stacks([const { [const { AtomicU64::new(0) }; _] }; _]);

pub fn stacks_in_use() -> u32 {
    GATE.stacks.load(SeqCst).count_ones()
}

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
    forbidden = sym sandbox::FORBIDDEN,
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

/// Defines a signal handler that asks `choose` for a `Relayed`, and goes on in that handler, if any, as
/// though the kernel had called it.
macro_rules! relaying_handler {
    ($name:ident, $choose:path) => {
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "mov rcx, rsp",
                ".irp register, rdi, rsi, rdx; push \\register; .cfi_adjust_cfa_offset 8; .endr",
                "call {choose}",
                "mov r11, rax; mov rcx, rdx",
                ".irp register, rdx, rsi, rdi; pop \\register; .cfi_adjust_cfa_offset -8; .endr",
                "test r11, r11",
                "jz 2f",
                "add rsi, rcx; add rdx, rcx; add rsp, rcx",
                "xor eax, eax",
                "jmp r11",
                "2: ret",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}

relaying_handler!(relay_signal, handlers::relay);
relaying_handler!(on_timer_signal, timer::on_signal);

pub const RELAYS: usize = 128;
pub const RELAY_BYTES: usize = 15;

/// A row of signal handlers, each of which passes on its place in it as a fifth argument.
#[unsafe(naked)]
pub extern "C" fn relays() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lindex, 0",
        ".rept {count}",
        "endbr64",
        // `mov r8d` and `jmp`, in their forms of fixed length.
        ".byte 0x41, 0xb8; .long .Lindex",
        ".byte 0xe9; .long {relay} - . - 4",
        ".set .Lindex, .Lindex + 1",
        ".endr",
        ".cfi_endproc",
        count = const RELAYS,
        relay = sym relay_signal,
    )
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn __longjmp_chk() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        ".irp register, rdi, rsi, rsi; push \\register; .cfi_adjust_cfa_offset 8; .endr",
        "mov rdi, rsp",
        "call {choose}",
        ".irp register, rsi, rsi, rdi; pop \\register; .cfi_adjust_cfa_offset -8; .endr",
        "jmp rax",
        ".cfi_endproc",
        choose = sym signal_stack::checked_longjmp,
    )
}

/// Where a signal handler returns to. Debuggers know a signal frame by these very bytes.
#[unsafe(naked)]
pub extern "C" fn return_from_signal() {
    naked_asm!("mov rax, 15", "syscall")
}

/// The kernel's `struct ucontext`.
#[repr(C)]
pub struct SignalContext {
    flags_and_link: [u64; 2],
    pub signal_stack: AltStack,
    registers: [u64; 23],
    vector_registers: usize,
    reserved: [u64; 8],
    pub signal_mask: u64,
}

impl SignalContext {
    pub fn dwarf_registers(&self) -> [u64; REGISTERS] {
        [13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16].map(|index| self.registers[index])
    }

    pub fn stack_pointer(&self) -> usize {
        self.registers[15] as usize
    }

    /// `syscall` leaves the return address in rcx. A call that is to restart points back at itself.
    pub fn is_leaving_system_call(&self) -> bool {
        matches!(self.registers[14].wrapping_sub(self.registers[16]), 0 | 2)
    }

    /// Its frame was copied to a place at this distance.
    pub fn note_move(&mut self, distance: usize) {
        self.vector_registers = self.vector_registers.wrapping_add(distance);
    }
}
