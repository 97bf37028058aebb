//! aarch64: the system calls that the runtime makes, and those of the program's that it looks at.

use core::arch::asm;

pub const AUDIT_ARCH: u32 = 0xc000_00b7;
pub const SYS_SIGACTION: u32 = 134;
pub const SYS_EXECVE: u32 = 221;
pub const SYS_PRCTL: u32 = 167;
pub const SYS_SECCOMP: u32 = 277;
pub const SYS_EXECVEAT: u32 = 281;

calls! {
    Fgetxattr = 10,
    Getcwd = 17,
    Fcntl = 25,
    Openat = 56,
    Close = 57,
    Read = 63,
    Pread = 67,
    Readlinkat = 78,
    Stat = 79,
    Futex = 98,
    SetRobustList = 99,
    GetRobustList = 100,
    TimerCreate = 107,
    TimerSettime = 110,
    TimerDelete = 111,
    ClockGettime = 113,
    Yield = 124,
    Sigaltstack = 132,
    Sigaction = SYS_SIGACTION,
    Sigprocmask = 135,
    Sigreturn = 139,
    Getrlimit = 163,
    GetName = SYS_PRCTL,
    Getpid = 172,
    Getppid = 173,
    Geteuid = 175,
    Getegid = 177,
    Gettid = 178,
    Socketpair = 199,
    Recvmsg = 212,
    Brk = 214,
    Munmap = 215,
    Mremap = 216,
    Mmap = 222,
    Mprotect = 226,
    Madvise = 233,
    ProcessVmReadv = 270,
    // There is none, and nothing here makes it.
    ArchPrctl = u32::MAX,
}

/// The start of `struct stat`, up to its last field of use.
#[derive(Default)]
#[repr(C)]
pub struct FileStatus {
    device: u64,
    pub inode: u64,
    pub mode: u32,
    links_to_access: [u32; 17],
    pub modified: [u64; 2],
    rest: [u64; 3],
}

const _: () = assert!(size_of::<FileStatus>() == 128);

/// Returns the result, or the negated error number.
///
/// # Safety
/// The arguments must be valid for the call.
pub unsafe fn syscall(number: u32, arguments: [usize; 6]) -> isize {
    let result;
    let [a, b, c, d, e, f] = arguments;
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        asm!("svc #0", in("x8") u64::from(number), inlateout("x0") a as isize => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    result
}
