//! x86-64: the instructions that Rust cannot write, and jumps to put into other code.

mod calls;
mod shims;
mod signals;
mod unwinding;

use core::arch::{asm, naked_asm};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

pub use self::calls::*;
pub(crate) use self::shims::*;
pub use self::signals::*;
pub use self::unwinding::*;

/// The smallest.
pub const PAGE_BYTES: usize = 4096;
pub const LARGEST_PAGE_BYTES: usize = 4096;
pub const ELF_MACHINE: u16 = 62;
pub const VDSO_CLOCK: &core::ffi::CStr = c"__vdso_clock_gettime";
/// Where a thread's number is in glibc's record of it, and in musl's.
pub const THREAD_ID_FIELDS: [usize; 2] = [0x2d0, 0x30];
/// How far trampolines may lie from their module. It leaves the other half of a jump's reach to the module's size.
pub const NEAR_BYTES: u64 = 1 << 30;

/// A return address as it is in a frame, without its signature.
#[inline(always)]
pub fn unsigned(address: u64) -> u64 {
    address
}

/// Has the CPU fetch code that was just written.
pub fn publish_code(_start: usize, _bytes: usize) {}

/// What the loader adds to the protection of a module's code, given its `PT_GNU_PROPERTY`.
pub fn guard_of(_properties: &[u32]) -> u64 {
    0
}

pub fn add_to_distance(field: &mut [u8; 4], amount: i32) -> Option<()> {
    *field = i32::from_le_bytes(*field).checked_add(amount)?.to_le_bytes();
    Some(())
}

/// Adds in one instruction, which a signal cannot divide, and without a lock.
#[inline]
pub fn add_to_word(word: &AtomicU64, amount: u64) {
    // SAFETY: it is a word that may be changed.
    unsafe { asm!("add [{}], {}", in(reg) word, in(reg) amount, options(nostack)) };
}

/// The same for a byte. Returns the carry.
#[inline]
pub fn add_to_byte(byte: &AtomicU8, amount: u8) -> bool {
    let carry: u8;
    // SAFETY: it is a byte that may be changed.
    unsafe {
        asm!("add [{}], {}", "setc {}", in(reg) byte, in(reg_byte) amount, lateout(reg_byte) carry, options(nostack))
    };
    carry != 0
}

/// Takes what a word holds, and leaves what a signal handler adds meanwhile. It needs no lock.
#[inline]
pub fn take_word(word: &AtomicU64) -> u64 {
    let value = word.load(Relaxed);
    add_to_word(word, value.wrapping_neg());
    value
}

pub fn trap() -> ! {
    // SAFETY: raises SIGILL and touches nothing.
    unsafe { asm!("ud2", options(noreturn)) }
}

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the thread pointer in the word that it points to.
    unsafe { asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly)) };
    pointer
}

/// # Safety
/// The kernel must allow the instruction.
pub unsafe fn write_gs_base(base: usize) {
    // SAFETY: passed on to the caller.
    unsafe { asm!("wrgsbase {}", in(reg) base, options(nostack, preserves_flags)) };
}

const IGNORED_PREFIX: u8 = 0x2e;

/// Makes a `plan_layout::Fixup::ThroughGs` at `address` reach what `place_of` gives for its displacement. An increment
/// becomes atomic. The length stays.
pub fn bypass_gs(code: &mut [u8], address: usize, place_of: impl Fn(u32) -> usize) -> Option<()> {
    const INCREMENT: u8 = 0xff;
    const LOCK: u8 = 0xf0;
    let [_, rex, opcode, modrm, _, a, b, c, d] = *code.first_chunk()?;
    let bytes = match opcode {
        0x81 => 13,
        0x83 => 10,
        _ => 9,
    };
    let target = place_of(u32::from_le_bytes([a, b, c, d]));
    let [a, b, c, d] = i32::try_from(target.wrapping_sub(address + bytes) as isize).ok()?.to_le_bytes();
    let lock = if opcode == INCREMENT { LOCK } else { IGNORED_PREFIX };
    *code.first_chunk_mut()? = [IGNORED_PREFIX, lock, rex, opcode, modrm | 1, a, b, c, d];
    Some(())
}

/// Makes an `add register, fs:[…]` at `address` load the address `zeros` instead, in which a probe finds no page.
pub fn bypass_fs(code: &mut [u8], address: usize, zeros: usize) -> Option<()> {
    const LEA: u8 = 0x8d;
    let [_, rex, _, modrm] = *code.first_chunk()?;
    let [a, b, c, d] = i32::try_from(zeros.wrapping_sub(address + 9) as isize).ok()?.to_le_bytes();
    *code.first_chunk_mut()? = [IGNORED_PREFIX, IGNORED_PREFIX, rex, LEA, modrm | 1, a, b, c, d];
    Some(())
}

// The compiler calls these on its own. The C library's would use the wide vector registers.
#[cfg(not(test))]
core::arch::global_asm!(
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

/// glibc's loader has the first of these symbols, and musl's a pointer by the second name. The other is null.
#[unsafe(naked)]
pub extern "C" fn loader_symbols() -> LoaderSymbols {
    naked_asm!(
        ".cfi_startproc",
        ".weak _r_debug, _dl_debug_addr",
        "mov rax, [rip + _r_debug@gotpcrel]",
        "mov rdx, [rip + _dl_debug_addr@gotpcrel]",
        "ret",
        ".cfi_endproc",
    )
}

#[repr(C)]
pub struct LoaderSymbols {
    pub glibcs: *const (),
    pub musls: *const *const (),
}

/// The five bytes that, put at `place`, jump to `target`.
fn jump(place: usize, target: usize) -> Option<(usize, [u8; 5])> {
    let [a, b, c, d] = i32::try_from(target.wrapping_sub(place + 5) as isize).ok()?.to_le_bytes();
    Some((place, [0xe9, a, b, c, d]))
}

/// `syscall`, and what follows it: glibc compares the result with -4095, and musl makes it an argument.
const ENDS_OF_EXECVE: [&[u8]; 2] =
    [&[0x0f, 0x05, 0x48, 0x3d, 0x01, 0xf0, 0xff, 0xff], &[0x0f, 0x05, 0x48, 0x89, 0xc7]];
pub static AFTER_EXECVE: AtomicUsize = AtomicUsize::new(0);

/// Where to put which jump, so that the C library's `execve` goes through `target`.
pub fn jump_from_execve(code: &[u8; 32], target: usize) -> Option<(usize, [u8; 5])> {
    let end = ENDS_OF_EXECVE.into_iter().find_map(|end| code.windows(end.len()).find(|it| *it == end))?;
    AFTER_EXECVE.store(end.as_ptr_range().end as usize, Relaxed);
    jump(end.as_ptr() as usize, target)
}

/// Whether a call of `callee` starts here.
pub fn is_call_of(code: &[u8; 5], callee: usize) -> bool {
    call(code.as_ptr() as usize, callee).is_some_and(|(_, call)| call == *code)
}

pub fn call(place: usize, callee: usize) -> Option<(usize, [u8; 5])> {
    jump(place, callee).map(|(_, [_, a, b, c, d])| (place, [0xe8, a, b, c, d]))
}

/// Where to put which jump to `target`, if `present` is an empty function with room to spare.
pub fn jump_over_empty_function(present: &[u8; 16], target: usize) -> Option<(usize, [u8; 5])> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    present.as_ptr().addr().is_multiple_of(16).then_some(())?;
    let body = present.strip_prefix(ENDBR64).unwrap_or(present);
    let padding = body.strip_prefix(&[0xc3]).or_else(|| body.strip_prefix(&[0xf3, 0xc3]))?;
    // The bytes of which assemblers make their no-ops, and int3.
    let is_filler =
        |byte: &u8| [0, 0x0f, 0x1f, 0x2e, 0x40, 0x44, 0x66, 0x80, 0x84, 0x90, 0xcc].contains(byte);
    padding.iter().all(is_filler).then_some(())?;
    jump(body.as_ptr() as usize, target)
}
