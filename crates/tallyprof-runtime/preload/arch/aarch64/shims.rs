//! aarch64: macros for the functions and variables that Rust cannot define. Each is used where its targets are.
//!
//! They jump to functions through x16, as BTI wants.

/// Gives each thread a `$type`, which starts as one word, `const` or `sym`, and then zeros. That must be a valid value.
///
/// Stable Rust reaches thread-local storage only through `__tls_get_addr`, which may allocate.
macro_rules! per_thread {
    ($type:ident, $($first_word:tt)+) => {
        core::arch::global_asm!(
            ".pushsection .tdata, \"awT\", %progbits",
            ".balign {alignment}",
            concat!(".globl tallyprof_", stringify!($type), "; .hidden tallyprof_", stringify!($type)),
            concat!("tallyprof_", stringify!($type), ":"),
            ".quad {first_word}",
            ".zero {rest}",
            ".popsection",
            alignment = const align_of::<($type, u64)>(),
            first_word = $($first_word)+,
            rest = const size_of::<$type>().saturating_sub(8),
        );

        impl $type {
            /// From the thread pointer. Never 0.
            #[inline(always)]
            pub fn offset() -> usize {
                let offset;
                // SAFETY: reads one entry of our own offset table.
                unsafe {
                    core::arch::asm!(
                        concat!("adrp {0}, :gottprel:tallyprof_", stringify!($type)),
                        concat!("ldr {0}, [{0}, :gottprel_lo12:tallyprof_", stringify!($type), "]"),
                        out(reg) offset,
                        options(nostack, readonly),
                    )
                };
                offset
            }

            #[inline(always)]
            #[allow(dead_code, reason = "some are only for code outside the runtime")]
            pub fn current() -> &'static $type {
                // SAFETY: the loader gives every thread this storage, and its `Cell`s keep it from other threads.
                unsafe { &*($crate::arch::thread_pointer().wrapping_add($type::offset()) as *const $type) }
            }
        }
    };
}

/// Defines the target of [`super::jump_from_execve`], which calls `$execve` in place of the system call.
macro_rules! execve_detour {
    ($name:ident, $execve:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
                "bl {execve}",
                "ldp x29, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
                // BTI would not let a branch land there.
                "adrp x16, {after}; ldr x16, [x16, :lo12:{after}]",
                "ret x16",
                ".cfi_endproc",
                execve = sym $execve,
                after = sym $crate::arch::AFTER_EXECVE,
            )
        }
    };
}

/// Defines `syscall`, which goes to `$inspect`, or to the address at an offset in `$next`.
/// It leaves no frame, which `vfork` and `rt_sigreturn` could not do with.
macro_rules! syscall_function {
    ($inspect:path, $next:path, $offset:expr) => {
        #[unsafe(naked)]
        #[unsafe(export_name = "syscall")]
        extern "C" fn c_syscall() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                ".irp number, {execve}, {execveat}, {prctl}, {seccomp}, {sigaction}; cmp w0, #\\number; b.eq 2f; .endr",
                "adrp x16, {next} + {address}; ldr x16, [x16, :lo12:{next} + {address}]",
                "cbz x16, 2f",
                "br x16",
                "2: b {inspect}",
                ".cfi_endproc",
                execve = const $crate::arch::SYS_EXECVE,
                execveat = const $crate::arch::SYS_EXECVEAT,
                prctl = const $crate::arch::SYS_PRCTL,
                sigaction = const $crate::arch::SYS_SIGACTION,
                seccomp = const $crate::arch::SYS_SECCOMP,
                inspect = sym $inspect,
                next = sym $next,
                address = const $offset,
            )
        }
    };
}

/// Defines a thread's routine that calls `$begin`, and then jumps to the routine which that returns, so that
/// no frame of ours is left.
macro_rules! thread_routine {
    ($name:ident, $begin:path) => {
        #[unsafe(naked)]
        pub extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "mov x1, sp",
                "stp x29, x30, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8",
                "bl {begin}",
                "ldp x29, x30, [sp], #16; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
                "mov x16, x0; mov x0, x1",
                "br x16",
                ".cfi_endproc",
                begin = sym $begin,
            )
        }
    };
}

/// Tells the tracker of allocations that it is given a `libc::Next`, and not yet a function.
pub const IS_INTERPOSED: u64 = 1 << 8;

/// Defines `name`, which only jumps to where `target` points, and `tracked`, which is a place to jump
/// to. That leads to the tracker of allocations, and so to the function of `next`.
macro_rules! redirected {
    ($name:ident, $target:path, $tracked:ident, $next:path, $signature:expr) => {
        #[unsafe(naked)]
        #[cfg_attr(not(test), unsafe(no_mangle))]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc; adrp x16, {0}; ldr x16, [x16, :lo12:{0}]; br x16; .cfi_endproc",
                sym $target,
            )
        }

        #[unsafe(naked)]
        extern "C" fn $tracked() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "adrp x9, {next}; add x9, x9, :lo12:{next}",
                "mov w10, #{kind}",
                "b tallyprof_track_allocation",
                ".cfi_endproc",
                next = sym $next,
                kind = const $signature as u64 | $crate::arch::IS_INTERPOSED,
            )
        }
    };
}

/// Defines a function that calls `$work` on a stack of the runtime's, and keeps every register but x16 and x17.
macro_rules! on_own_stack {
    ($name:ident, $work:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "adrp x17, {work}; add x17, x17, :lo12:{work}",
                "b tallyprof_own_stack",
                ".cfi_endproc",
                work = sym $work,
            )
        }
    };
}

/// Defines a function that goes to `$target`. The stack is always aligned.
macro_rules! realigning {
    ($name:ident, $target:path) => {
        extern "C" fn $name() {
            $target()
        }
    };
}

/// Defines a signal handler that asks `choose` for a `Relayed`, and goes on in that handler, if any, as
/// though the kernel had called it.
macro_rules! relaying_handler {
    ($name:ident, $choose:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "mov x3, sp",
                "stp x29, x30, [sp, #-48]!; .cfi_def_cfa_offset 48; .cfi_offset x29, -48; .cfi_offset x30, -40",
                "stp x0, x1, [sp, #16]; str x2, [sp, #32]",
                "bl {choose}",
                "mov x16, x0; mov x17, x1",
                "ldp x0, x1, [sp, #16]; ldr x2, [sp, #32]",
                "ldp x29, x30, [sp], #48; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
                "cbz x16, 2f",
                "add x1, x1, x17; add x2, x2, x17; add x29, x29, x17; add sp, sp, x17",
                "br x16",
                "2: ret",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}

/// Defines a row of signal handlers, each of which goes to `$relay` with its index as a fifth argument.
macro_rules! handler_row {
    ($name:ident, $relay:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                ".set .Lindex, 0",
                ".rept {count}",
                "mov w4, #.Lindex",
                "b {relay}",
                ".set .Lindex, .Lindex + 1",
                ".endr",
                ".cfi_endproc",
                count = const $crate::arch::RELAYS,
                relay = sym $relay,
            )
        }
    };
}

/// Defines `__longjmp_chk`, which jumps to where `$choose` says, given the stack pointer.
macro_rules! checked_longjmp {
    ($choose:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn __longjmp_chk() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "stp x29, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24",
                "stp x0, x1, [sp, #16]",
                "mov x0, sp",
                "bl {choose}",
                "mov x16, x0",
                "ldp x0, x1, [sp, #16]",
                "ldp x29, x30, [sp], #32; .cfi_def_cfa_offset 0; .cfi_restore x29; .cfi_restore x30",
                "br x16",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}

pub(crate) use {
    checked_longjmp, execve_detour, handler_row, on_own_stack, per_thread, realigning, redirected,
    relaying_handler, syscall_function, thread_routine,
};
