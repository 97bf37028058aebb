//! x86-64: macros for the functions and variables that Rust cannot define. Each is used where its targets are.

/// Gives each thread a `$type`, which starts as one word, `const` or `sym`, and then zeros. That must be a valid value.
///
/// Stable Rust reaches thread-local storage only through `__tls_get_addr`, which may allocate.
macro_rules! per_thread {
    ($type:ident, $($first_word:tt)+) => {
        core::arch::global_asm!(
            ".pushsection .tdata, \"awT\", @progbits",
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
                        concat!("mov {}, [rip + tallyprof_", stringify!($type), "@gottpoff]"),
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
                "push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
                "mov rbp, rsp; .cfi_def_cfa_register rbp",
                "and rsp, -16",
                "call {execve}",
                "leave; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
                "mov rdi, rax",
                "cmp rax, -4095",
                "jmp [rip + {after}]",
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
                "endbr64",
                ".irp number, {execve}, {execveat}, {prctl}, {seccomp}, {sigaction}; cmp edi, \\number; je {inspect}; .endr",
                "mov rax, [rip + {next} + {address}]",
                "test rax, rax",
                "jz {inspect}",
                "jmp rax",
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
                "endbr64",
                "mov rsi, rsp",
                "push rax; .cfi_adjust_cfa_offset 8",
                "call {begin}",
                "pop rcx; .cfi_adjust_cfa_offset -8",
                "mov rdi, rdx",
                "jmp rax",
                ".cfi_endproc",
                begin = sym $begin,
            )
        }
    };
}

/// Defines a function that calls `$target` however the stack is aligned, which musl leaves to chance in a thread that
/// it cancels at once.
macro_rules! realigning {
    ($name:ident, $target:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
                "mov rbp, rsp; .cfi_def_cfa_register rbp",
                "and rsp, -16",
                "call {target}",
                "leave; .cfi_def_cfa rsp, 8",
                "ret",
                ".cfi_endproc",
                target = sym $target,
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
            core::arch::naked_asm!(".cfi_startproc", "endbr64", "jmp [rip + {}]", ".cfi_endproc", sym $target)
        }

        #[unsafe(naked)]
        extern "C" fn $tracked() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "lea r10, [rip + {next}]",
                "mov r11d, {kind}",
                "jmp tallyprof_track_allocation",
                ".cfi_endproc",
                next = sym $next,
                kind = const $signature as u64 | $crate::arch::IS_INTERPOSED,
            )
        }
    };
}

/// Defines a function that calls `$work` on a stack of the runtime's, and keeps every register.
macro_rules! on_own_stack {
    ($name:ident, $work:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
                ".cfi_startproc",
                "push r11; .cfi_adjust_cfa_offset 8",
                "push rax; .cfi_adjust_cfa_offset 8",
                "lea r11, [rip + {work}]",
                "call tallyprof_own_stack",
                "pop rax; .cfi_adjust_cfa_offset -8",
                "pop r11; .cfi_adjust_cfa_offset -8",
                "ret",
                ".cfi_endproc",
                work = sym $work,
            )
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

/// Defines a row of signal handlers, each of which goes to `$relay` with its index as a fifth argument.
macro_rules! handler_row {
    ($name:ident, $relay:path) => {
        #[unsafe(naked)]
        extern "C" fn $name() {
            core::arch::naked_asm!(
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
                "endbr64",
                ".irp register, rdi, rsi, rsi; push \\register; .cfi_adjust_cfa_offset 8; .endr",
                "mov rdi, rsp",
                "call {choose}",
                ".irp register, rsi, rsi, rdi; pop \\register; .cfi_adjust_cfa_offset -8; .endr",
                "jmp rax",
                ".cfi_endproc",
                choose = sym $choose,
            )
        }
    };
}

/// Defines what a static program runs in place of returning from a system call. `$start` says where it goes on.
macro_rules! injected_start {
    ($start:path) => {
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        extern "C" fn tallyprof_own_injected_start() {
            core::arch::naked_asm!(
                ".cfi_startproc; .cfi_undefined rip",
                "lea rsp, [rsp - 128]",
                "lea r11, [rip + {start}]",
                "call tallyprof_with_system_call",
                "lea rsp, [rsp + 128]",
                "jmp rcx",
                ".cfi_endproc",
                start = sym $start,
            )
        }
    };
}

pub(crate) use {
    checked_longjmp, execve_detour, handler_row, injected_start, on_own_stack, per_thread, realigning,
    redirected, relaying_handler, syscall_function, thread_routine,
};
