//! A module's plan, as the recorder hands it to the runtime, and the counters that its code adds to.
//! Both sides compile this file.
//!
//! Places in the module are given as their distance from the plan's origin, and places in the trampolines as offsets.

use core::sync::atomic::{AtomicU32, AtomicU64};

/// Followed by so many [`CodeChange`]s, [`OriginEntry`]s, [`Springboard`]s and [`Fixup`]s, and then the trampolines.
#[repr(C)]
pub struct PlanHead {
    /// All distances are as if the trampolines started at this address of the module.
    pub origin: u64,
    pub changes: u64,
    pub origins: u64,
    pub springboards: u64,
    pub fixups: u64,
    pub code_bytes: u64,
    /// The bytes of an array that its counters take.
    pub counters: [u64; 2],
    /// [`COUNTS_BLOCKS`], [`USES_GS`], [`SETS_FS`] and [`WATCHES_CALLS`].
    pub traits: u64,
}

pub const COUNTS_BLOCKS: u64 = 1;
/// The module's own code does.
pub const USES_GS: u64 = 2;
pub const SETS_FS: u64 = 4;
/// All of `calls::FOR_STATIC` lead to the runtime.
pub const WATCHES_CALLS: u64 = 8;

pub const MOST_TRAMPOLINE_BYTES: u64 = 1 << 29;

/// The trampolines start with the address of each of these functions of the runtime's.
#[derive(Clone, Copy)]
pub enum Hook {
    /// Counts a call, from the caller in rax to the callee in ecx.
    Search,
    /// Before a system call. Sets rcx to an [`AfterHook`].
    SystemCall,
    Child,
    /// Is told on the stack of a function's total that opens, or of [`CHECKING`] or [`RETURNING`].
    Within,
    /// Is jumped to in place of an allocator's function, which goes on at r10. r11 has its `Signature`.
    Allocator,
    /// Is called by a probe that has stepped over the red zone, and steps back. See `probe_layout`. It changes the flags.
    Access,
}

pub const HOOKS: usize = 6;
/// The stack pointer has passed [`Counters::stack_limit`].
pub const CHECKING: u32 = 0;
pub const RETURNING: u32 = 1;

/// What the code goes on with after [`Hook::SystemCall`].
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum AfterHook {
    /// It makes the call, and a child that comes of it calls [`Hook::Child`].
    MakeWithChild = 0,
    Make = 1,
    /// The runtime has made it.
    Skip = 2,
}

/// The numbers of the system calls that [`Hook::SystemCall`] looks at.
pub mod calls {
    pub const MPROTECT: u32 = 10;
    pub const MUNMAP: u32 = 11;
    pub const SIGACTION: u32 = 13;
    pub const CLONE: u32 = 56;
    pub const FORK: u32 = 57;
    pub const EXECVE: u32 = 59;
    pub const EXIT: u32 = 60;
    pub const GETRLIMIT: u32 = 97;
    pub const SIGALTSTACK: u32 = 131;
    pub const MLOCKALL: u32 = 151;
    pub const PRCTL: u32 = 157;
    pub const ARCH_PRCTL: u32 = 158;
    pub const SETRLIMIT: u32 = 160;
    pub const EXIT_GROUP: u32 = 231;
    pub const SET_ROBUST_LIST: u32 = 273;
    pub const PRLIMIT: u32 = 302;
    pub const SECCOMP: u32 = 317;
    pub const EXECVEAT: u32 = 322;
    pub const PKEY_MPROTECT: u32 = 329;
    pub const CLONE3: u32 = 435;

    /// Where basic blocks are counted.
    pub const FOR_BLOCKS: &[u32] = &[MPROTECT, CLONE, FORK, ARCH_PRCTL, PKEY_MPROTECT, CLONE3];
    /// In a static program, where the runtime cannot stand in front of the C library's functions.
    pub const FOR_STATIC: &[u32] = &[
        MPROTECT,
        MUNMAP,
        SIGACTION,
        CLONE,
        FORK,
        EXECVE,
        EXIT,
        GETRLIMIT,
        SIGALTSTACK,
        MLOCKALL,
        PRCTL,
        SETRLIMIT,
        EXIT_GROUP,
        SET_ROBUST_LIST,
        PRLIMIT,
        SECCOMP,
        EXECVEAT,
        CLONE3,
    ];
}

/// A few bytes of a module's code. If they are four or more, they end in a distance to a trampoline.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CodeChange {
    pub place: u32,
    pub before: [u8; 5],
    pub after: [u8; 5],
    pub bytes: u16,
}

/// From `offset` on, the trampolines run in place of the module's code at `place`. They are in order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OriginEntry {
    pub offset: u32,
    pub place: u32,
    /// Beyond what the module's code would have.
    pub bytes_pushed: u16,
    /// After so many bytes, the trampolines keep step with the module's code. Else [`STANDS_STILL`] or [`COUNTS_CALL`].
    pub copy_from: u16,
}

pub const STANDS_STILL: u16 = u16::MAX - 1;
pub const COUNTS_CALL: u16 = u16::MAX;

/// The entry for an offset in the trampolines, with the place that the offset stands for.
pub fn origin_at(origins: &[OriginEntry], offset: u32) -> Option<OriginEntry> {
    let entry = *origins.get(origins.partition_point(|entry| entry.offset <= offset).checked_sub(1)?)?;
    let copied = offset.saturating_sub(entry.offset).saturating_sub(entry.copy_from.into());
    Some(OriginEntry {
        place: entry.place.wrapping_add(copied * u32::from(entry.copy_from < STANDS_STILL)),
        ..entry
    })
}

/// The place of a long jump in bytes that the module does not need, and of the short jump to it. They are in order.
pub type Springboard = [u32; 2];

pub fn springboard_at(springboards: &[Springboard], place: u32) -> Option<u32> {
    Some(springboards.get(springboards.binary_search_by_key(&place, |&[at, _]| at).ok()?)?[1])
}

/// A field of the trampolines that only the runtime can fill in.
#[derive(Clone, Copy)]
pub enum Fixup {
    /// 32 bits of distance to the module, or an instruction that holds one.
    Distance,
    /// 32 bits of distance from the module.
    DistanceBack,
    /// The address of the word that tells whether to count, and where each thread's table is.
    Gate,
    /// The address of a word that is all ones while that one is not 0.
    GateMask,
    /// 32 bits of distance from the thread pointer to the address of the thread's counters.
    CountersOffset,
    /// The start of an instruction of the form `65 48 opcode modrm 25 displacement`, which reaches them through gs.
    ThroughGs,
    /// The start of `add register, fs:[0]`.
    ThreadPointer,
    /// The same, but it is to add the address of the thread's cache of pages.
    PageCache,
}

impl Fixup {
    pub const fn at(self, offset: u32) -> u32 {
        offset << 3 | self as u32
    }

    pub fn parse(fixup: u32) -> Option<(Fixup, usize)> {
        use Fixup::*;
        let kinds =
            [Distance, DistanceBack, Gate, GateMask, CountersOffset, ThroughGs, ThreadPointer, PageCache];
        Some((*kinds.get(fixup as usize & 7)?, (fixup >> 3) as usize))
    }
}

/// The start of an array of counters. Each counter has 64 bits, and the same place in every array of a recording.
///
/// A thread has one array for each set of phases that it has been in, and with `--within` one that does not count.
#[repr(C, align(256))]
pub struct Counters {
    /// The offset of the thread's next array, or 0.
    pub next: AtomicU64,
    /// Stands for the phases: see `mark_layout::PHASE_KEY`. 0 for none.
    pub phase_key: AtomicU64,
    /// Not 0 in the array for the time outside the functions of `--within`.
    pub is_outside: AtomicU64,
    /// The innermost of those functions has returned once the stack pointer is above this.
    pub stack_limit: AtomicU64,
    /// Instructions that are not yet in the totals of the open ones. Blocks take turns, so as not to wait for each other.
    pub pending: [AtomicU64; 4],
    /// Only in a thread's first array: the places of the totals of the open functions, up to a 0.
    pub open: [AtomicU32; MOST_OPEN],
}

/// Different functions of `--within` on one stack.
pub const MOST_OPEN: usize = 1008;
pub const FIRST_COUNTER: u32 = size_of::<Counters>() as u32;
const _: () = assert!(FIRST_COUNTER == 4096);
