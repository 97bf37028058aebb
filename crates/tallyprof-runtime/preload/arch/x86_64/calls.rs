//! x86-64: the system calls that the runtime makes, and those of the program's that it looks at.

use core::arch::asm;

pub const AUDIT_ARCH: u32 = 0xc000_003e;
pub const SYS_SIGACTION: u32 = 13;
pub const SYS_EXECVE: u32 = 59;
pub const SYS_PRCTL: u32 = 157;
pub const SYS_SECCOMP: u32 = 317;
pub const SYS_EXECVEAT: u32 = 322;

calls! {
    Read = 0,
    Close = 3,
    Mmap = 9,
    Mprotect = 10,
    Munmap = 11,
    Brk = 12,
    Sigaction = SYS_SIGACTION,
    Sigprocmask = 14,
    Sigreturn = 15,
    Pread = 17,
    Yield = 24,
    Mremap = 25,
    Madvise = 28,
    Getpid = 39,
    Recvmsg = 47,
    Socketpair = 53,
    Fcntl = 72,
    Getcwd = 79,
    Getrlimit = 97,
    Geteuid = 107,
    Getegid = 108,
    Getppid = 110,
    Sigaltstack = 131,
    GetName = SYS_PRCTL,
    ArchPrctl = 158,
    Gettid = 186,
    Fgetxattr = 193,
    Futex = 202,
    TimerCreate = 222,
    TimerSettime = 223,
    TimerDelete = 226,
    ClockGettime = 228,
    Openat = 257,
    Stat = 262,
    Readlinkat = 267,
    SetRobustList = 273,
    GetRobustList = 274,
    ProcessVmReadv = 310,
}

/// The start of `struct stat`, up to its last field of use.
#[derive(Default)]
#[repr(C)]
pub struct FileStatus {
    device: u64,
    pub inode: u64,
    links: u64,
    pub mode: u32,
    owner_to_access: [u32; 15],
    pub modified: [u64; 2],
    rest: [u64; 5],
}

const _: () = assert!(size_of::<FileStatus>() == 144);

/// Returns the result, or the negated error number.
///
/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn syscall(number: u32, arguments: [usize; 6]) -> isize {
    let result;
    let [a, b, c, d, e, f] = arguments;
    // SAFETY: the caller vouches for the arguments; the instruction clobbers only rcx and r11.
    unsafe {
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    result
}

/// The registers at a system call.
#[repr(C)]
pub struct SystemCall {
    /// Afterwards, its result.
    pub number: usize,
    pub arguments: [usize; 6],
    /// Only afterwards.
    pub returns_to: usize,
}

core::arch::global_asm!(
    // Calls r11 with a `SystemCall`, and puts its result in rcx. All else is kept, or is as it has set it.
    ".globl tallyprof_with_system_call; .hidden tallyprof_with_system_call; .type tallyprof_with_system_call, @function",
    "tallyprof_with_system_call:",
    ".cfi_startproc",
    "push rbp; .cfi_adjust_cfa_offset 8; .cfi_offset rbp, -16",
    "mov rbp, rsp; .cfi_def_cfa_register rbp",
    "pushfq; cld",
    ".irp register, rcx, r9, r8, r10, rdx, rsi, rdi, rax; push \\register; .endr",
    "mov rdi, rsp",
    "sub rsp, 256; and rsp, -16",
    ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movaps [rsp + 16 * \\number], xmm\\number; .endr",
    "call r11",
    "mov rcx, rax",
    ".irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15; movaps xmm\\number, [rsp + 16 * \\number]; .endr",
    "lea rsp, [rbp - 72]",
    ".irp register, rax, rdi, rsi, rdx, r10, r8, r9, r11; pop \\register; .endr",
    "popfq",
    "pop rbp; .cfi_def_cfa rsp, 8; .cfi_restore rbp",
    "ret",
    ".cfi_endproc",
    ".size tallyprof_with_system_call, . - tallyprof_with_system_call",
);
