//! x86-64: thread-local storage, and the shims that Rust cannot write.

use core::arch::{asm, global_asm, naked_asm};
use core::ffi::c_void;
use core::mem::{offset_of, size_of};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::{SYS_EXECVE, SYS_EXECVEAT, SYS_PRCTL, SYS_SECCOMP, SYS_SIGACTION};
use crate::libc::Next;
use crate::lookup::LoaderDebug;
use crate::thread::{self, ThreadState};
use crate::{exec, memory, spawn, system_call};

pub const PAGE_BYTES: usize = 4096;
pub const ELF_MACHINE: u16 = 62;

/// Where glibc keeps these, from the thread pointer. They serve only if the kernel may not be asked.
pub const THREAD_ID_OFFSET: usize = 0x2d0;
pub const ROBUST_LIST_OFFSET: usize = 0x2e0;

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

/// Null if the loader has none. glibc's has the first of these symbols, and musl's a pointer by the second name.
#[unsafe(naked)]
pub extern "C" fn loader_debug() -> *const LoaderDebug {
    naked_asm!(
        ".cfi_startproc",
        ".weak _r_debug, _dl_debug_addr",
        "mov rax, [rip + _r_debug@gotpcrel]",
        "mov rcx, [rip + _dl_debug_addr@gotpcrel]",
        "jrcxz 2f",
        "mov rax, [rcx]",
        "2: ret",
        ".cfi_endproc",
    )
}

/// The five bytes that, put at `place`, jump to `target`.
fn jump(place: usize, target: usize) -> Option<(usize, [u8; 5])> {
    let [a, b, c, d] = i32::try_from(target.wrapping_sub(place + 5) as isize).ok()?.to_le_bytes();
    Some((place, [0xe9, a, b, c, d]))
}

/// `syscall`, and the comparison of its result with -4095.
const END_OF_EXECVE: [u8; 8] = [0x0f, 0x05, 0x48, 0x3d, 0x01, 0xf0, 0xff, 0xff];
static AFTER_EXECVE: AtomicUsize = AtomicUsize::new(0);

/// Where to put which jump, so that the C library's `execve` goes through the runtime's.
pub fn jump_from_execve(code: &[u8; 32]) -> Option<(usize, [u8; 5])> {
    let place = code.windows(END_OF_EXECVE.len()).find(|it| *it == END_OF_EXECVE)?.as_ptr() as usize;
    AFTER_EXECVE.store(place + END_OF_EXECVE.len(), Relaxed);
    jump(place, in_execve as *const () as usize)
}

#[unsafe(naked)]
extern "C" fn in_execve() {
    naked_asm!(
        ".cfi_startproc",
        "push rax; .cfi_adjust_cfa_offset 8",
        "call {execve}",
        "pop rcx; .cfi_adjust_cfa_offset -8",
        "cmp rax, -4095",
        "jmp [rip + {after}]",
        ".cfi_endproc",
        execve = sym exec::execve,
        after = sym AFTER_EXECVE,
    )
}

/// It leaves no frame, which `vfork` and `rt_sigreturn` could not do with.
#[unsafe(naked)]
#[unsafe(export_name = "syscall")]
extern "C" fn c_syscall() {
    naked_asm!(
        ".cfi_startproc",
        "endbr64",
        ".irp number, {execve}, {execveat}, {prctl}, {seccomp}, {sigaction}; cmp edi, \\number; je {inspect}; .endr",
        "mov rax, [rip + {next} + {address}]",
        "test rax, rax",
        "jz {inspect}",
        "jmp rax",
        ".cfi_endproc",
        execve = const SYS_EXECVE,
        execveat = const SYS_EXECVEAT,
        prctl = const SYS_PRCTL,
        sigaction = const SYS_SIGACTION,
        seccomp = const SYS_SECCOMP,
        inspect = sym system_call::inspect,
        next = sym system_call::SYSCALL,
        address = const offset_of!(Next, address),
    )
}

/// Where to put which jump to `target`, if `present` is an empty function with room to spare.
pub fn jump_over_empty_function(present: &[u8; 16], target: usize) -> Option<(usize, [u8; 5])> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    let body = present.strip_prefix(ENDBR64).unwrap_or(present);
    let padding = body.strip_prefix(&[0xc3]).or_else(|| body.strip_prefix(&[0xf3, 0xc3]))?;
    // The bytes of which assemblers make their no-ops, and int3.
    let is_filler =
        |byte: &u8| [0, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc].contains(byte);
    padding.iter().all(is_filler).then_some(())?;
    jump(body.as_ptr() as usize, target)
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
