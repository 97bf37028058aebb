//! The hooks for reads, writes and copies: the hot path.
//!
//! A hook that finds its page in the thread's cache adds one to two bytes, each in one instruction. The probes in
//! rewritten code do the same.

use core::arch::global_asm;
use core::mem::offset_of;

use crate::hook_interface::{self, HookSwitch};

global_asm!(
    ".pushsection .bss.tallyprof_link, \"aw\", @nobits",
    ".balign 64",
    ".Llink: .zero 64",
    ".popsection",
    ".pushsection .note.tallyprof, \"a\", @note",
    ".balign 4",
    ".long {name_bytes}, 4, {version}",
    ".asciz \"tallyprof\"",
    ".balign 4",
    ".long .Llink - .",
    ".popsection",
    ".pushsection .text.tallyprof_hooks, \"ax\", @progbits",
    // Weak, so that a program's own definition of an annotation or a wrapper wins.
    ".macro function name",
    ".weak \\name; .hidden \\name; .type \\name, @function",
    "\\name:",
    ".endm",
    // `caller` is where the address is that the program's call returns to.
    ".macro hook name, request, bytes, class, caller",
    ".p2align 6",
    "function \\name",
    ".cfi_startproc",
    "mov rax, [rip + .Llink + {cache_slot}]",
    "test rax, rax",
    "jz 2f",
    "lea rdx, [rdi + {tag_bias}]",
    "mov ecx, edx; shr ecx, 9; and ecx, 8 * ({cache_pages} - 1)",
    "add rcx, fs:[rax]",
    "add rcx, [rcx]",
    "sub rdx, [rcx]",
    "cmp rdx, 4095",
    "ja 4f",
    // Anew, so that the record is fetched while the tag still is.
    "mov edx, edi; and edx, 0xff0",
    "mov rax, [rcx + 2 * rdx + {records} + 8 * \\request]",
    "test rax, rax",
    "jz 4f",
    "add byte ptr [rcx + 2 * rdx + {records} + {counters} + \\class], 1",
    "inc byte ptr [rax + rdi + \\class * {plane_bytes}]",
    "jbe 3f",
    "2: ret",
    "3: mov edx, \\request + {record_wrapped}",
    "jnz 5f",
    "mov edx, \\request + {record_wrapped} + {cell_wrapped}",
    "jc 5f",
    "mov edx, \\request + {cell_wrapped}",
    "jmp 5f",
    "4: mov edx, \\request",
    "5: mov rcx, \\caller",
    "mov esi, \\bytes",
    "jmp qword ptr [rip + .Llink + {count}]",
    ".cfi_endproc",
    ".size \\name, . - \\name",
    ".endm",
    ".macro width direction, request, bytes, class",
    "hook __tsan_callers_\\direction\\bytes, \\request, \\bytes, (\\class+\\request), rsi",
    ".p2align 6",
    "function __tsan_unaligned_\\direction\\bytes",
    "hook __tsan_\\direction\\bytes, \\request, \\bytes, (\\class+\\request), [rsp]",
    ".endm",
    ".macro hooks direction, request",
    "width \\direction, \\request, 1, 0",
    "width \\direction, \\request, 2, 2",
    "width \\direction, \\request, 4, 4",
    "width \\direction, \\request, 8, 6",
    "width \\direction, \\request, 16, 8",
    "function __tsan_\\direction\\()_range",
    ".cfi_startproc",
    "mov rax, [rip + .Llink + {count}]",
    "test rax, rax",
    "jz 2f",
    "mov edx, \\request",
    "mov rcx, [rsp]",
    "jmp rax",
    "2: ret",
    ".cfi_endproc",
    ".size __tsan_\\direction\\()_range, . - __tsan_\\direction\\()_range",
    ".endm",
    "hooks read, {read}",
    "hooks write, {write}",
    // The linker sends calls of `name` to `__wrap_name`.
    ".macro wrapper name, request",
    "function __wrap_\\name",
    "function __tsan_\\name",
    ".cfi_startproc",
    "mov rax, [rip + .Llink + {count}]",
    "test rax, rax",
    "jz 2f",
    "mov rcx, [rsp]",
    ".irp register, rdi, rsi, rdx; push \\register; .cfi_adjust_cfa_offset 8; .endr",
    // A small copy is how C reads an unaligned number, so it takes the quick hooks.
    ".if \\request == {copy}",
    ".irp bytes, 4, 2, 8",
    "cmp rdx, \\bytes",
    "jne 4f",
    "mov rdi, rsi; mov rsi, rcx",
    "call __tsan_callers_read\\bytes",
    "mov rdi, [rsp + 16]; mov rsi, [rsp + 24]",
    "call __tsan_callers_write\\bytes",
    "jmp 3f",
    "4:",
    ".endr",
    ".endif",
    "mov r8, rsi; mov rsi, rdx; mov edx, \\request",
    "call rax",
    "3:",
    ".irp register, rdx, rsi, rdi; pop \\register; .cfi_adjust_cfa_offset -8; .endr",
    "2: jmp qword ptr [rip + __real_\\name@GOTPCREL]",
    ".cfi_endproc",
    ".size __tsan_\\name, . - __tsan_\\name",
    ".endm",
    "function __tsan_module_start",
    ".cfi_startproc",
    "endbr64",
    "mov rax, [rip + .Llink + {count}]",
    "test rax, rax",
    "jz 2f",
    "mov edx, {start}",
    "jmp rax",
    "2: ret",
    ".cfi_endproc",
    ".pushsection .init_array, \"aw\", @init_array; .balign 8; .quad __tsan_module_start; .popsection",
    "wrapper memcpy, {copy}",
    "wrapper memmove, {copy}",
    "wrapper memset, {fill}",
    ".cfi_startproc",
    "function __tsan_vptr_read; jmp __tsan_read8",
    "function __tsan_vptr_update; jmp __tsan_write8",
    // Code that takes itself for sanitized may call these. They tell of no access.
    ".irp name, init, func_entry, func_exit, acquire, release, ignore_thread_begin, ignore_thread_end",
    "function __tsan_\\name",
    ".endr",
    ".irp name, create, destroy, pre_lock, post_lock, pre_unlock, post_unlock, pre_signal, post_signal",
    "function __tsan_mutex_\\name",
    ".endr",
    ".irp name, mutex_pre_divert, mutex_post_divert, create_fiber, destroy_fiber, switch_to_fiber",
    "function __tsan_\\name",
    ".endr",
    "function __tsan_get_current_fiber; function __tsan_set_fiber_name",
    ".irp name, HappensBefore, HappensAfter, BenignRace, BenignRaceSized, NewMemory, ThreadName, RWLockCreate",
    "function Annotate\\name",
    ".endr",
    ".irp name, RWLockCreateStatic, RWLockDestroy, RWLockAcquired, RWLockReleased, EnableRaceDetection",
    "function Annotate\\name",
    ".endr",
    ".irp name, ReadsBegin, ReadsEnd, WritesBegin, WritesEnd, SyncBegin, SyncEnd",
    "function AnnotateIgnore\\name",
    ".endr",
    "xor eax, eax",
    "ret",
    ".cfi_endproc",
    ".popsection",
    name_bytes = const hook_interface::NOTE_NAME.len(),
    version = const hook_interface::VERSION,
    cache_slot = const offset_of!(HookSwitch, cache_slot),
    count = const offset_of!(HookSwitch, count),
    read = const hook_interface::READ,
    write = const hook_interface::WRITE,
    record_wrapped = const hook_interface::RECORD_WRAPPED,
    cell_wrapped = const hook_interface::CELL_WRAPPED,
    copy = const hook_interface::COPY,
    fill = const hook_interface::FILL,
    start = const hook_interface::START,
    tag_bias = const hook_interface::TAG_BIAS,
    cache_pages = const hook_interface::CACHE_PAGES,
    records = const hook_interface::RECORDS,
    counters = const hook_interface::COUNTERS,
    plane_bytes = const hook_interface::PLANE_BYTES,
);

/// Defines the hidden symbol `$name`, which calls `$function` with its return address before its first five arguments.
macro_rules! with_caller {
    ($name:expr, $function:path) => {
        core::arch::global_asm!(
            ".pushsection .text.tallyprof_hooks, \"ax\", @progbits",
            concat!(".globl ", $name, "; .hidden ", $name, "; .type ", $name, ", @function"),
            concat!($name, ":"),
            ".cfi_startproc",
            "mov r9, r8; mov r8, rcx; mov rcx, rdx; mov rdx, rsi; mov rsi, rdi; mov rdi, [rsp]",
            "jmp {}",
            ".cfi_endproc",
            concat!(".size ", $name, ", . - ", $name),
            ".popsection",
            sym $function,
        );
    };
}
pub(crate) use with_caller;

/// Sixteen bytes, for which Rust has no stable atomic type.
#[repr(transparent)]
pub struct AtomicU128(core::cell::UnsafeCell<u128>);

impl AtomicU128 {
    /// Returns the value that was there.
    pub fn compare_exchange(&self, expected: u128, new: u128) -> u128 {
        let (mut low, mut high) = (expected as u64, (expected >> 64) as u64);
        // SAFETY: the cell is aligned. rbx is reserved, so it is borrowed and given back.
        unsafe {
            core::arch::asm!("xchg rsi, rbx", "lock cmpxchg16b [rdi]", "mov rbx, rsi",
                in("rdi") self.0.get(), inout("rsi") new as u64 => _, in("rcx") (new >> 64) as u64,
                inout("rax") low, inout("rdx") high, options(nostack));
        }
        u128::from(high) << 64 | u128::from(low)
    }
}
