//! x86-64: system calls, thread-local storage, signal frames and the shims that Rust cannot write.

use core::arch::{asm, global_asm, naked_asm};
use core::ffi::{c_char, c_int, c_void};
use core::mem::{offset_of, size_of};

use crate::layout::REGISTERS;
use crate::thread::{self, ThreadState};
use crate::{exec, memory, spawn};

pub const PAGE_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub enum Call {
    Close = 3,
    Stat = 4,
    Mmap = 9,
    Mprotect = 10,
    Munmap = 11,
    Brk = 12,
    Sigaction = 13,
    Sigprocmask = 14,
    Yield = 24,
    Mremap = 25,
    Madvise = 28,
    Getpid = 39,
    Kill = 62,
    Getcwd = 79,
    Readlink = 89,
    Getrlimit = 97,
    Geteuid = 107,
    Getegid = 108,
    Prctl = 157,
    Gettid = 186,
    Futex = 202,
    TimerCreate = 222,
    TimerSettime = 223,
    TimerDelete = 226,
    ClockGettime = 228,
    Openat = 257,
    GetRobustList = 274,
    ProcessVmReadv = 310,
}

/// Positions in `struct stat`, taken as 64-bit words.
pub const STAT_WORDS: usize = 18;
pub const STAT_INODE: usize = 1;
pub const STAT_MODIFIED: usize = 11;

/// Returns the result, or the negated error number.
///
/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn syscall(call: Call, arguments: [usize; 6]) -> isize {
    let result;
    let [a, b, c, d, e, f] = arguments;
    // SAFETY: the caller vouches for the arguments; the instruction clobbers only rcx and r11.
    unsafe {
        asm!("syscall", inlateout("rax") call as isize => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

/// Adds in one instruction, which a signal cannot divide, and without a lock. Returns the top bit.
///
/// # Safety
/// There must be a cell of 1, 2, 4 or 8 bytes at `address`.
#[inline]
pub unsafe fn add_to_cell(address: u64, bytes: u64, amount: u64) -> bool {
    let top_bit: u8;
    macro_rules! add {
        ($instruction:literal) => {
            // SAFETY: passed on to the caller.
            unsafe { asm!($instruction, "sets {2}", in(reg) address, in(reg) amount, out(reg_byte) top_bit, options(nostack)) }
        };
    }
    match bytes {
        1 => add!("add [{0}], {1:l}"),
        2 => add!("add [{0}], {1:x}"),
        4 => add!("add [{0}], {1:e}"),
        _ => add!("add [{0}], {1}"),
    }
    top_bit != 0
}

#[inline]
pub fn prefetch<T>(value: &T) {
    // SAFETY: only a hint.
    unsafe { asm!("prefetcht0 [{}]", in(reg) value, options(nostack, readonly, preserves_flags)) };
}

pub fn trap() -> ! {
    // SAFETY: raises SIGILL and touches nothing.
    unsafe { asm!("ud2", options(noreturn)) }
}

// Stable Rust reaches thread-local storage only through `__tls_get_addr`, which may allocate.
global_asm!(
    ".section .tdata, \"awT\", @progbits",
    ".balign 64",
    ".globl tallyprof_thread",
    ".hidden tallyprof_thread",
    "tallyprof_thread:",
    ".quad {no_table}",
    ".zero {memory} - 8",
    ".quad {empty_cache}",
    ".zero {size} - {memory} - 8",
    ".text",
    no_table = sym thread::NO_TABLE,
    empty_cache = sym memory::EMPTY_CACHE,
    memory = const offset_of!(ThreadState, memory) + offset_of!(memory::MemoryState, cache),
    size = const size_of::<ThreadState>(),
);

/// Where each thread's state lies, relative to its thread pointer. Never 0.
pub fn thread_state_offset() -> usize {
    let offset;
    // SAFETY: reads one entry of our own offset table.
    unsafe { asm!("mov {}, [rip + tallyprof_thread@gottpoff]", out(reg) offset, options(nostack, readonly)) };
    offset
}

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer in the word that it points to.
    unsafe { asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly)) };
    pointer
}

// The compiler calls these on its own. The C library's would use the wide vector registers.
global_asm!(
    ".macro local_function name",
    ".globl \\name",
    ".hidden \\name",
    ".type \\name, @function",
    "\\name:",
    ".endm",
    ".cfi_startproc",
    "local_function memcpy",
    "mov rax, rdi; mov rcx, rdx; rep movsb; ret",
    "local_function memset",
    "mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret",
    "local_function bcmp",
    "xor eax, eax; mov rcx, rdx; repe cmpsb; setne al; ret",
    "local_function strlen",
    "xor eax, eax; mov rcx, -1; repne scasb; not rcx; lea rax, [rcx - 1]; ret",
    ".cfi_endproc",
);

/// Where a signal handler returns to. Debuggers know a signal frame by these very bytes.
#[unsafe(naked)]
pub extern "C" fn return_from_signal() {
    naked_asm!("mov rax, 15", "syscall")
}

/// The start of `ucontext_t`.
#[repr(C)]
pub struct SignalContext {
    flags_link_and_stack: [u64; 5],
    registers: [u64; 18],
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
}

/// The code that turns an empty function into a jump to `target`, if `present` is one with room to spare.
pub fn jump_over_empty_function(present: &[u8; 16], target: usize) -> Option<[u8; 16]> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    let body = present.strip_prefix(ENDBR64).unwrap_or(present);
    let padding = body.strip_prefix(&[0xc3]).or_else(|| body.strip_prefix(&[0xf3, 0xc3]))?;
    // The bytes of which assemblers make their no-ops, and int3.
    let is_filler =
        |byte: &u8| [0, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc].contains(byte);
    padding.iter().all(is_filler).then_some(())?;
    let distance = target.wrapping_sub(body.as_ptr() as usize + 5) as isize;
    let mut patched = *present;
    let jump = &mut patched[present.len() - body.len()..];
    jump[0] = 0xe9;
    jump[1..5].copy_from_slice(&i32::try_from(distance).ok()?.to_le_bytes());
    Some(patched)
}

/// Starts a thread, and then jumps to the program's routine, so that no frame of ours is left.
#[unsafe(naked)]
pub extern "C" fn begin_thread(_: *mut c_void) -> *mut c_void {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        "mov rsi, rsp",
        "push rax; .cfi_adjust_cfa_offset 8",
        "call {begin}",
        "pop rcx; .cfi_adjust_cfa_offset -8",
        "mov rdi, rdx",
        "jmp rax",
        ".cfi_endproc",
        begin = sym spawn::begin,
    )
}

/// Defines `name`, which only jumps to where `target` points, and `tracker`, which is a place to jump
/// to. That calls `track` with the address of six arguments, the frame pointer and the return address.
macro_rules! redirected {
    ($name:ident, $target:path, $tracker:ident, $track:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            core::arch::naked_asm!(".cfi_startproc", "endbr64", "jmp [rip + {}]", ".cfi_endproc", sym $target)
        }

        #[unsafe(naked)]
        extern "C" fn $tracker() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                ".irp register, rbp, r9, r8, rcx, rdx, rsi, rdi; push \\register; .cfi_adjust_cfa_offset 8; .endr",
                "mov rdi, rsp",
                "call {}",
                "add rsp, 56; .cfi_adjust_cfa_offset -56",
                "ret",
                ".cfi_endproc",
                sym $track,
            )
        }
    };
}
pub(crate) use redirected;

/// Defines a variadic function that passes its list on as an array. The arguments in registers are
/// pushed over the return address, next to those on the stack.
macro_rules! list_as_array {
    ($name:ident, $target:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: *const c_char, _: *const c_char) -> c_int {
            naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "mov rax, [rsp]; mov [rsp], r9; .cfi_register rip, rax",
                "lea rsp, [rsp - 40]; .cfi_adjust_cfa_offset 40",
                "mov [rsp], rax; .cfi_offset rip, -48",
                "mov [rsp + 8], rsi; mov [rsp + 16], rdx; mov [rsp + 24], rcx; mov [rsp + 32], r8",
                "lea rsi, [rsp + 8]",
                "call {target}",
                "mov rcx, [rsp]; mov [rsp + 40], rcx; .cfi_offset rip, -8",
                "add rsp, 40; .cfi_adjust_cfa_offset -40",
                "ret",
                ".cfi_endproc",
                target = sym $target,
            )
        }
    };
}

list_as_array!(execl, exec::with_inherited_environment);
list_as_array!(execlp, exec::searching_with_inherited_environment);
list_as_array!(execle, exec::with_environment_after_arguments);
