//! aarch64: the instructions that Rust cannot write, and branches to put into other code.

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
pub const LARGEST_PAGE_BYTES: usize = 64 << 10;
pub const ELF_MACHINE: u16 = 183;
pub const VDSO_CLOCK: &core::ffi::CStr = c"__kernel_clock_gettime";
/// Where a thread's number is in glibc's record of it, and in musl's.
pub const THREAD_ID_FIELDS: [usize; 2] = [0xd0, 0x20];
/// How far trampolines may lie from their module. It leaves the other half of a branch's reach to the module's size.
pub const NEAR_BYTES: u64 = 1 << 26;

const BRANCH: u32 = 0x1400_0000;
const CALL: u32 = 0x9400_0000;
const RETURN: u32 = 0xd65f_03c0;
const SYSTEM_CALL: u32 = 0xd400_0001;

#[link(name = "c")]
unsafe extern "C" {
    safe fn getauxval(kind: u64) -> u64;
}

/// A return address as it is in a frame, without its signature.
#[inline(always)]
pub fn unsigned(mut address: u64) -> u64 {
    // SAFETY: `xpaclri`, which does nothing on a CPU that signs nothing.
    unsafe { asm!("hint #7", inout("x30") address, options(pure, nomem, nostack, preserves_flags)) };
    address
}

/// Has the CPU fetch code that was just written.
pub fn publish_code(start: usize, bytes: usize) {
    for address in (start..start + bytes).step_by(4) {
        // SAFETY: it changes no content.
        unsafe {
            asm!("dc cvau, {0}; dsb ish; ic ivau, {0}; dsb ish; isb", in(reg) address, options(nostack))
        };
    }
}

/// What the loader adds to the protection of a module's code, given its `PT_GNU_PROPERTY`.
pub fn guard_of(properties: &[u32]) -> u64 {
    const FEATURES: u32 = 0xc000_0000;
    const AT_HWCAP2: u64 = 26;
    const CPU_HAS_BTI: u64 = 1 << 17;
    const PROT_BTI: u64 = 0x10;
    let asks =
        properties.array_windows().any(|&[kind, bytes, bits]| (kind, bytes, bits & 1) == (FEATURES, 4, 1));
    if asks && getauxval(AT_HWCAP2) & CPU_HAS_BTI != 0 { PROT_BTI } else { 0 }
}

pub fn has_scalable_vectors() -> bool {
    const AT_HWCAP: u64 = 16;
    getauxval(AT_HWCAP) & 1 << 22 != 0
}

/// Of an `adrp`, or else a `b`.
pub fn add_to_distance(field: &mut [u8; 4], amount: i32) -> Option<()> {
    let (word, fits) = (u32::from_le_bytes(*field), |it: i32, bits: u32| {
        (it << (32 - bits) >> (32 - bits) == it).then_some(it as u32)
    });
    let changed = if word & 0x9f00_0000 == 0x9000_0000 {
        let pages =
            fits(((word << 8).cast_signed() >> 13 << 2 | (word >> 29 & 3) as i32) + (amount >> 12), 21)?;
        word & 0x9f00_001f | (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5
    } else {
        word & 0xfc00_0000 | fits(((word << 6).cast_signed() >> 6) + (amount >> 2), 26)? & 0x03ff_ffff
    };
    *field = changed.to_le_bytes();
    Some(())
}

/// Adds in a way that a signal cannot divide.
#[inline]
pub fn add_to_word(word: &AtomicU64, amount: u64) {
    word.fetch_add(amount, Relaxed);
}

/// The same for a byte. Returns the carry.
#[inline]
pub fn add_to_byte(byte: &AtomicU8, amount: u8) -> bool {
    byte.fetch_add(amount, Relaxed).checked_add(amount).is_none()
}

/// Takes what a word holds, and leaves what a signal handler adds meanwhile.
#[inline]
pub fn take_word(word: &AtomicU64) -> u64 {
    word.swap(0, Relaxed)
}

pub fn trap() -> ! {
    // SAFETY: raises SIGILL and touches nothing.
    unsafe { asm!("udf #0", options(noreturn)) }
}

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, preserves_flags)) };
    pointer
}

// The compiler calls these on its own. A sanitizer may stand in front of the C library's.
core::arch::global_asm!(
    ".macro local_function name",
    ".globl \\name",
    ".hidden \\name",
    ".type \\name, %function",
    "\\name:",
    ".endm",
    ".cfi_startproc",
    "local_function memcpy",
    "2: cmp x2, #8; b.lo 3f; sub x2, x2, #8; ldr x3, [x1, x2]; str x3, [x0, x2]; b 2b",
    "3: cbz x2, 4f; sub x2, x2, #1; ldrb w3, [x1, x2]; strb w3, [x0, x2]; b 3b",
    "4: ret",
    "local_function memset",
    "and x1, x1, #0xff; mov x3, #0x0101010101010101; mul x1, x1, x3",
    "2: cmp x2, #8; b.lo 3f; sub x2, x2, #8; str x1, [x0, x2]; b 2b",
    "3: cbz x2, 4f; sub x2, x2, #1; strb w1, [x0, x2]; b 3b",
    "4: ret",
    "local_function bcmp",
    "2: cbz x2, 3f; ldrb w3, [x0], #1; ldrb w4, [x1], #1; cmp w3, w4; b.ne 3f; sub x2, x2, #1; b 2b",
    "3: cmp x2, #0; cset w0, ne; ret",
    "local_function strlen",
    "mov x1, x0; mov x0, #-1",
    "2: add x0, x0, #1; ldrb w2, [x1, x0]; cbnz w2, 2b; ret",
    ".cfi_endproc",
);

/// glibc's loader has the first of these symbols, and musl's a pointer by the second name. The other is null.
#[unsafe(naked)]
pub extern "C" fn loader_symbols() -> LoaderSymbols {
    naked_asm!(
        ".cfi_startproc",
        ".weak _r_debug, _dl_debug_addr",
        "adrp x0, :got:_r_debug; ldr x0, [x0, :got_lo12:_r_debug]",
        "adrp x1, :got:_dl_debug_addr; ldr x1, [x1, :got_lo12:_dl_debug_addr]",
        "ret",
        ".cfi_endproc",
    )
}

#[repr(C)]
pub struct LoaderSymbols {
    pub glibcs: *const (),
    pub musls: *const *const (),
}

/// The instruction that, put at `place`, leads to `target`.
fn branch(opcode: u32, place: usize, target: usize) -> Option<(usize, [u8; 4])> {
    let mut word = opcode.to_le_bytes();
    add_to_distance(&mut word, i32::try_from(target.wrapping_sub(place) as isize).ok()?)?;
    place.is_multiple_of(4).then_some((place, word))
}

pub static AFTER_EXECVE: AtomicUsize = AtomicUsize::new(0);

/// Where to put which jump, so that the C library's `execve` goes through `target`.
pub fn jump_from_execve(code: &[u8; 32], target: usize) -> Option<(usize, [u8; 4])> {
    let place =
        code.as_chunks().0.iter().find(|&&it| u32::from_le_bytes(it) == SYSTEM_CALL)?.as_ptr() as usize;
    AFTER_EXECVE.store(place + 4, Relaxed);
    branch(BRANCH, place, target)
}

/// Whether a call of `callee` starts here.
pub fn is_call_of(code: &[u8; 4], callee: usize) -> bool {
    call(code.as_ptr() as usize, callee).is_some_and(|(_, call)| call == *code)
}

pub fn call(place: usize, callee: usize) -> Option<(usize, [u8; 4])> {
    branch(CALL, place, callee)
}

/// Where to put which jump to `target`, if `present` is an empty function.
pub fn jump_over_empty_function(present: &[u8; 16], target: usize) -> Option<(usize, [u8; 4])> {
    let is_hint = |word: &&[u8; 4]| u32::from_le_bytes(**word) & 0xffff_f01f == 0xd503_201f;
    let first = present.as_chunks().0.iter().find(|word| !is_hint(word))?;
    (u32::from_le_bytes(*first) == RETURN).then(|| branch(BRANCH, first.as_ptr() as usize, target))?
}
