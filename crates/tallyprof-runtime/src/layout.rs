//! The memory that the runtime shares with the recorder. Both compile this file.
//!
//! One sparse file holds a [`Header`] and then blocks whose sizes are powers of two. The runtime
//! takes blocks, fills them and pushes them on the list of messages; the recorder reads them and puts them on
//! the free lists. Nothing holds a lock, so a process that dies at any instruction blocks nobody.
//! Blocks are named by their offset in the file, and 0 means none.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};

use crate::lock_free::FreeList;
use crate::mark_layout::MESSAGE_CONTROL;

/// Raised whenever this layout or the meaning of what the runtime counts changes.
pub const VERSION: u64 = 5;

/// The recorder replaces this, in its copy of the runtime, by two paths that end in NUL:
/// the runtime's own, and then at [`PATH_BYTES`] that of the shared memory.
pub const PATHS_MARKER: [u8; 24] = *b"tallyprof:paths go here.";
pub const PATH_BYTES: usize = 64;
/// That of the file in memory that holds the runtime.
pub const IMAGE_NAME: &str = "tallyprof-runtime";

/// What both sides map at first. It doubles on demand.
pub const FIRST_VIEW_BYTES: u64 = 1 << 20;
pub const HEADER_BYTES: u64 = 4096;
pub const SMALLEST_BLOCK: u64 = 256;
pub const SIZE_CLASSES: usize = 28;

/// The index of the free list for blocks of at least `bytes`.
pub const fn size_class(bytes: u64) -> usize {
    bytes.div_ceil(SMALLEST_BLOCK).next_power_of_two().trailing_zeros() as usize
}

pub const fn block_bytes(size_class: usize) -> u64 {
    SMALLEST_BLOCK << size_class
}

/// The number that `text` starts with.
pub fn decimal(text: &[u8]) -> Option<u64> {
    let mut digits = text.iter().take_while(|byte| byte.is_ascii_digit()).map(|byte| u64::from(byte - b'0'));
    let first = digits.next()?;
    digits.try_fold(first, |number, digit| number.checked_mul(10)?.checked_add(digit))
}

/// How many a thread has, by its `status` in `/proc`. Before Linux 5.9 that tells only whether it has any.
pub fn seccomp_filters(status: &[u8]) -> u64 {
    let field =
        |name: &[u8]| status.split(|&byte| byte == b'\n').find_map(|line| decimal(line.strip_prefix(name)?));
    field(b"Seccomp_filters:\t").or_else(|| field(b"Seccomp:\t").map(|mode| mode.min(1))).unwrap_or(0)
}

pub type BlockList = FreeList<SMALLEST_BLOCK, 36>;

#[repr(C)]
pub struct Header {
    // Written by the recorder.
    pub file_bytes: AtomicU64,
    /// The inode of the recorder's.
    pub pid_namespace: AtomicU64,
    /// The program's limit.
    pub address_space_bytes: AtomicU64,
    /// The seccomp filters that the program inherits from the recorder.
    pub recorder_filters: AtomicU64,
    /// 0 for no timer.
    pub timer_period_ns: AtomicU64,
    /// The kernel looks at CPU timers only this often.
    pub tick_ns: AtomicU64,
    /// Not 0 if a timer that expires in a system call would interrupt it.
    pub timer_user_only: AtomicU64,
    /// For one process. Each takes one of the signals that the user may have pending.
    pub most_timers: AtomicU64,
    /// What perf can be relied on to sample: [`PERF_SEES_USER`] and [`PERF_SEES_KERNEL`]. It may be taken back.
    pub perf_sees: AtomicU64,
    /// Not 0 if the modules that a process starts with may have a plan even without `-pg`.
    pub patches_entries: AtomicU64,
    /// The size of each array of counters. A power of two.
    pub counter_bytes: AtomicU64,
    /// The offset of an array that nobody reads. 0 unless basic blocks are counted.
    pub spare_counters: AtomicU64,
    /// Not 0 if they count only within some functions.
    pub counts_within: AtomicU64,
    /// Not 0 if the heap is accounted for.
    pub tracks_heap: AtomicU64,
    /// Not 0 if the command installs seccomp filters without the C library.
    pub hides_filters: AtomicU64,
    /// Not 0 if rewritten code counts accesses.
    pub has_probes: AtomicU64,
    /// A robust futex. It becomes [`OWNER_DIED`] when the recording ends, or the recorder is killed.
    pub recorder_life: AtomicU32,
    /// A futex. The runtime sets it to ask for a round.
    pub wake_recorder: AtomicU32,
    /// In a round, the recorder reads all messages. `rounds_done` is a futex.
    pub rounds_begun: AtomicU32,
    pub rounds_done: AtomicU32,

    /// The end of the blocks taken so far.
    pub top: AtomicU64,
    /// Each free block starts with the offset of the next.
    pub free: [BlockList; SIZE_CLASSES],
    /// The same for arrays of counters, which are otherwise all zeros.
    pub free_counters: BlockList,
    /// And for an `access_layout::PlaneBlock`.
    pub free_planes: BlockList,
    /// The latest message, or [`NO_MESSAGE`]. Each links to the one before.
    pub messages: AtomicU64,
    pub unread_bytes: AtomicU64,
    pub unread_threads: AtomicU64,
    pub last_process: AtomicU64,
    /// The most filters that a runtime has seen installed in its process, and all the calls that any forbids.
    pub known_filters: AtomicU64,
    pub forbidden_calls: AtomicU64,

    pub reentries: AtomicU64,
    pub overflows: AtomicU64,
    pub samples_lost: AtomicU64,
    /// Those that were started without the runtime.
    pub programs_missed: AtomicU64,
    pub accesses_lost: AtomicU64,
    /// Not 0 between a program's pause and its resume.
    pub accesses_paused: AtomicU64,
    /// The `WARNING_` bits of all processes.
    pub warnings: AtomicU64,
}

pub const PERF_SEES_USER: u64 = 1;
pub const PERF_SEES_KERNEL: u64 = 2;

pub const WARNING_NO_TIMER: u64 = 1;
pub const WARNING_NO_LOADER_HOOK: u64 = 2;
pub const WARNING_UNANSWERED: u64 = 8;
pub const WARNING_NO_MEMORY: u64 = 16;
pub const WARNING_OTHER_NAMESPACE: u64 = 32;
pub const WARNING_PATCHES_UNDONE: u64 = 64;
pub const WARNING_BARE_THREAD: u64 = 128;
pub const WARNING_NEWER_HOOKS: u64 = 512;
pub const WARNING_OTHERS_NOT_PAUSED: u64 = 2048;
pub const WARNING_GS_TAKEN: u64 = 1 << 12;
pub const WARNING_GS_TAKEN_WITHIN: u64 = 1 << 13;
pub const WARNING_FS_TAKEN: u64 = 1 << 14;
pub const WARNING_MANY_PHASES: u64 = 1 << 15;
pub const WARNING_STACK_SWITCHED: u64 = 1 << 16;
pub const WARNING_HEAP_LOST: u64 = 1 << 17;

/// Not 0, so that a list that was wiped does not pass for an empty one.
pub const NO_MESSAGE: u64 = 0x656e_6f6e;

/// The start of every message. Its body follows.
#[repr(C)]
pub struct Message {
    pub next: AtomicU64,
    pub kind: AtomicU64,
    pub body_bytes: AtomicU64,
    /// Of the whole block, which may be larger than the body needs.
    pub size_class: AtomicU64,
    /// Numbers the address space: every `exec` and `fork` makes a new one.
    pub process: AtomicU64,
    /// These two are the numbers of the recorder's namespace.
    pub pid: AtomicU64,
    pub tid: AtomicU64,
    /// `CLOCK_MONOTONIC`, as in perf's records.
    pub time_ns: AtomicU64,
    /// Its [`Message::digest`] plus `next`, by which the recorder knows a stray write.
    pub seal: AtomicU64,
}

impl Message {
    /// How many words of the body never change once it is posted. A sample's stack would take too long.
    pub fn sealed_words(&self) -> u64 {
        match self.kind.load(Relaxed) {
            MESSAGE_MODULES | MESSAGE_SHARED_COUNTERS | MESSAGE_CONTROL | MESSAGE_MAPPING => {
                self.body_bytes.load(Relaxed) / 8
            }
            MESSAGE_SAMPLE => size_of::<Sample>() as u64 / 8,
            _ => 0,
        }
    }

    pub fn digest(&self, offset: u64, sealed_words: &[AtomicU64]) -> u64 {
        let Message { kind, body_bytes, size_class, process, pid, tid, time_ns, .. } = self;
        let words =
            [kind, body_bytes, size_class, process, pid, tid, time_ns].into_iter().chain(sealed_words);
        words.fold(offset, |sum, word| {
            (sum.rotate_left(29) ^ word.load(Relaxed)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        })
    }
}

/// The body is a [`Segment`] and its path for each piece of code that is new, changed or [`UNLOADED`].
pub const MESSAGE_MODULES: u64 = 1;
/// The body is a [`Thread`]. It stays in use until the thread has ended.
pub const MESSAGE_THREAD: u64 = 2;
/// The body is a [`Sample`] and a copy of the stack.
pub const MESSAGE_SAMPLE: u64 = 3;
/// `moncontrol` was called. These have no body.
pub const MESSAGE_PAUSE: u64 = 4;
pub const MESSAGE_RESUME: u64 = 5;
/// The body is a [`Query`], then a [`Caller`] or a module's first [`Segment`] and its path. The runtime frees it.
pub const MESSAGE_QUERY: u64 = 6;
/// The body is a `access_layout::AccessTable`.
pub const MESSAGE_ACCESS_TABLE: u64 = 7;
/// The body is the offset of an array of counters that all threads of the process share.
pub const MESSAGE_SHARED_COUNTERS: u64 = 8;
/// The body is a `heap_layout::Heap`.
pub const MESSAGE_HEAP: u64 = 9;
/// The body is a `heap_layout::MappingChange`.
pub const MESSAGE_MAPPING: u64 = 10;

/// Executable memory. The path follows, padded to a multiple of 8 bytes.
#[repr(C)]
pub struct Segment {
    pub start: AtomicU64,
    pub end: AtomicU64,
    pub file_offset: AtomicU64,
    pub inode: AtomicU64,
    pub modified_ns: AtomicU64,
    pub path_bytes: AtomicU64,
    /// What the loader adds to the module's addresses.
    pub bias: AtomicU64,
    pub protection: AtomicU64,
    /// Not 0 in the process's own executable.
    pub is_program: AtomicU64,
    /// [`JUST_MAPPED`], [`LOADED_AT_START`], [`PAST_PATCHING`], [`RESTORED`] or [`UNLOADED`].
    pub stage: AtomicU64,
    /// Where the module's trampolines are, or 0. Only its first segment has their size, and their plan.
    pub trampolines: AtomicU64,
    pub trampoline_bytes: AtomicU64,
    pub plan: AtomicU64,
}

/// Nothing in it has run yet. Only the child of a fork in the middle of `dlopen` reports this stage.
pub const JUST_MAPPED: u64 = 0;
pub const LOADED_AT_START: u64 = 1;
/// The time for patching it has passed.
pub const PAST_PATCHING: u64 = 2;
pub const UNLOADED: u64 = 3;
/// Its code is the file's again, since the program is going to change it. Threads may still be in its trampolines.
pub const RESTORED: u64 = 4;

#[repr(C)]
pub struct Query {
    /// A futex, which becomes [`ANSWERED`].
    pub state: AtomicU32,
    pub question: AtomicU64,
    pub argument: AtomicU64,
    /// 0 if there is none.
    pub answer: AtomicU64,
}

pub const ANSWERED: u32 = 1;

/// For the offset of the module's `plan_layout::PlanHead`. The argument is not 0 if the process counts accesses.
pub const QUESTION_PLAN: u64 = 0;
/// For the `access_layout::CallSite` of the call at an address.
pub const QUESTION_CALL_SITE: u64 = 1;
/// The same, but only its location is wanted.
pub const QUESTION_LOCATION: u64 = 2;
/// For the number that the [`Caller`] has in the recorder's namespace.
pub const QUESTION_TASK: u64 = 3;
/// For the runtime and the shared memory, to be sent through a socket of the [`Caller`]'s.
pub const QUESTION_FILES: u64 = 4;
/// For the rules of the chunk that starts at an address: see `frame_layout`.
pub const QUESTION_FRAME_RULES: u64 = 5;
/// For the row of the call at an address.
pub const QUESTION_FRAME_RULE: u64 = 6;
/// For the runtime to be loaded into the static program that the [`Caller`] is about to start.
pub const QUESTION_INJECT: u64 = 7;

/// What the recorder tells a runtime that it has loaded into a static program.
#[repr(C)]
pub struct Injection {
    /// As the kernel started the program, at the number of its arguments. 0 if a loader has loaded the runtime.
    pub stack_pointer: AtomicU64,
    pub program_bias: AtomicU64,
    pub is_musl: AtomicU64,
}

/// The runtime's symbols for that, and for where the program is sent once it has thread-local storage.
pub const INJECTION_SYMBOL: &str = "tallyprof_injection";
pub const INJECTED_START_SYMBOL: &str = "tallyprof_own_injected_start";

#[repr(C)]
pub struct Caller {
    /// In its own namespace.
    pub tid: u64,
    /// An address at which its memory holds the number of its process.
    pub process_word: u64,
}

pub type ThreadName = [AtomicU64; 2];

#[repr(C)]
pub struct Thread {
    /// A robust futex and its list links, laid out as in a `pthread_mutex_t`. The kernel sets
    /// [`OWNER_DIED`] after the thread's last instruction, however it ends.
    pub life: AtomicU32,
    /// In its own namespace, as `life` has it.
    pub own_tid: AtomicU32,
    /// With the next word, the head of a list that holds only this futex, where the C library has none.
    pub own_list: [AtomicU64; 2],
    pub robust_previous: AtomicU64,
    pub robust_next: AtomicU64,
    pub name: ThreadName,
    /// As in a [`Caller`].
    pub process_word: AtomicU64,
    /// Its top and its size, or zeros.
    pub stack: [AtomicU64; 2],
    /// Its time when its timer started, or 0.
    pub start_ns: AtomicU64,
    /// The tracer sets it whenever it has done well without the timer, and the timer's handler clears it.
    pub is_well_traced: AtomicU64,
    /// 0 if it has no timer.
    pub timer_signal: AtomicU32,
    /// [`UNTRACED`], [`TRACED`] or [`UNTRACEABLE`].
    pub tracing: AtomicU32,
    /// As in a [`Sample`], when it was about to end. 0 if that is not known.
    pub last_age_ns: AtomicU64,
    /// A full table is not copied: the next one starts empty, and the recorder adds them up.
    pub tables: [AtomicU64; TABLES],
    /// The offset of its first array of counters, or 0.
    pub counters: AtomicU64,
    /// The offset of its `heap_layout::HeapShard`, or 0.
    pub heap_shard: AtomicU64,
}

pub const ROBUST_FUTEX_OFFSET: isize =
    offset_of!(Thread, life) as isize - offset_of!(Thread, robust_next) as isize;
pub const OWNER_DIED: u32 = 0x4000_0000;
pub const TABLES: usize = 10;

pub const UNTRACED: u32 = 0;
pub const TRACED: u32 = 1;
pub const UNTRACEABLE: u32 = 2;

/// The slots in a thread's table of this index.
pub const fn table_slots(index: usize) -> u64 {
    256 << (2 * index)
}

/// One slot of an open-addressed table. Only its thread writes it.
#[repr(C)]
pub struct ArcSlot {
    /// An address inside the function called, or its [`patched_callee`]. 0 if the slot is free,
    /// and [`CLAIMED`] while it is filled.
    pub callee: AtomicU64,
    /// The address that the function returns to.
    pub caller: AtomicU64,
    pub calls: AtomicU64,
    pub hook: AtomicU64,
}

pub const CLAIMED: u64 = 1;
pub const HOOK_MCOUNT: u64 = 0;
pub const HOOK_FENTRY: u64 = 1;
pub const HOOK_PATCH: u64 = 2;
pub const HOOK_MASK: u64 = 3;
pub const FIRST_PATCHED_CALLEE: u64 = i32::MIN as u64;

/// What a trampoline calls its function. It is negative, unlike any address, and fits in an instruction.
pub const fn patched_callee(number: u64, hook: u64) -> u64 {
    FIRST_PATCHED_CALLEE | (number * (HOOK_MASK + 1)) | hook
}

pub const CALLEE_FACTOR: u64 = 0x2545_f491;
pub const HASH_SHIFT: u32 = 3;

/// Masked to a slot of the table, this is the byte at which an arc's first slot starts.
pub const fn hash(callee: u64, caller: u64) -> u64 {
    callee.wrapping_mul(CALLEE_FACTOR).wrapping_add(caller) << HASH_SHIFT
}

/// Neighbouring call sites have neighbouring first slots, so a search goes on this many slots away.
pub const PROBE_STRIDE: u64 = 0x0252_e5d7;
pub const PROBE_STRIDE_INVERSE: u64 = 0x0278_dde7;
const _: () = assert!(PROBE_STRIDE * PROBE_STRIDE_INVERSE % table_slots(TABLES - 1) == 1);

pub const REGISTERS: usize = if cfg!(target_arch = "aarch64") { 33 } else { 17 };
pub const STACK_COPY_BYTES: u64 = 256 * 1024 - 512;

/// What is copied of a thread's own stack while it is on another.
pub const STACK_TOP_BYTES: u64 = 32 << 10;

/// How much of a stack a sample copies, and whether that is the thread's own, which has this top and size.
pub fn stack_to_copy(stack_pointer: u64, [top, bytes]: [u64; 2]) -> (u64, bool) {
    /// The end of another stack, such as a coroutine's, is unknown.
    const OF_OTHER_STACKS: u64 = 64 << 10;
    let depth = top.checked_sub(stack_pointer).filter(|&depth| depth <= bytes);
    (depth.unwrap_or(OF_OTHER_STACKS).min(STACK_COPY_BYTES), depth.is_some())
}

#[repr(C)]
pub struct Sample {
    /// By the kernel's ticks.
    pub weight_ns: AtomicU64,
    /// The thread's exact time since its timer started, or 0.
    pub age_ns: AtomicU64,
    pub in_kernel: AtomicU64,
    /// In a handler on a signal stack, the copy ends in so many bytes from the top of the thread's own.
    pub top_bytes: AtomicU64,
    pub name: ThreadName,
    /// In DWARF's order.
    pub registers: [AtomicU64; REGISTERS],
}

const _: () = assert!((size_of::<Message>() + size_of::<Sample>()) as u64 + STACK_COPY_BYTES <= 256 << 10);
