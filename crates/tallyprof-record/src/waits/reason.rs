//! Why a thread is blocked: from its system call, and from the library functions that made it.

use libc::c_long;

use crate::event::observation::Cause;

/// Finer than what reports call a reason, so as to tell which waits may be for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    /// Another thread holds it, or has yet to reach a barrier.
    Lock,
    /// A condition variable, a semaphore or a channel.
    Condition,
    Sleep,
    /// A disk, or whoever is to read.
    Io,
    /// A pipe or a socket has nothing to read.
    Input,
    Connection,
    Poll,
    Join,
    Fault,
    Other,
}

/// What a library function's name says of a wait on a futex. The first that any frame gives holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    Lock,
    Join,
    Barrier,
    Sleep,
    Poll,
}

const HINTS: [(Hint, &[&str]); 5] = [
    (
        Hint::Lock,
        &[
            "mutex",
            "rwlock",
            "lll_lock",
            "pthread_once",
            "::once::",
            "critical",
            "_set_lock",
            "guard_acquire",
        ],
    ),
    (
        Hint::Join,
        &[
            "join",
            "block_on",
            "in_worker_cold",
            "thread::scoped::scope",
            "gomp_parallel",
            "gomp_team_end",
            "kmpc_fork",
        ],
    ),
    (Hint::Barrier, &["barrier"]),
    (Hint::Sleep, &["nanosleep"]),
    (Hint::Poll, &["poll", "select"]),
];

const READS: [c_long; 5] =
    [libc::SYS_read, libc::SYS_readv, libc::SYS_preadv2, libc::SYS_splice, libc::SYS_sendfile];
const RECEIVES: [c_long; 5] =
    [libc::SYS_recvfrom, libc::SYS_recvmsg, libc::SYS_recvmmsg, libc::SYS_msgrcv, libc::SYS_mq_timedreceive];
const OTHER_IO: [c_long; 32] = {
    use libc::*;
    [
        SYS_write,
        SYS_writev,
        SYS_pread64,
        SYS_pwrite64,
        SYS_preadv,
        SYS_pwritev,
        SYS_pwritev2,
        SYS_openat,
        SYS_openat2,
        SYS_close,
        SYS_fsync,
        SYS_fdatasync,
        SYS_sync,
        SYS_syncfs,
        SYS_sync_file_range,
        SYS_msync,
        SYS_connect,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
        SYS_msgsnd,
        SYS_mq_timedsend,
        SYS_ioctl,
        SYS_newfstatat,
        SYS_statx,
        SYS_getdents64,
        SYS_unlinkat,
        SYS_renameat2,
        SYS_ftruncate,
        SYS_fallocate,
        SYS_copy_file_range,
        SYS_io_getevents,
    ]
};
const SYS_FUTEX_WAIT: c_long = 455;

/// Such a call waits for a disk if no signal can end it, and else for whoever writes.
pub fn may_read_a_disk(number: u64) -> bool {
    READS.contains(&(number as c_long))
}

impl Hint {
    /// Parameters and generic arguments name types that the function only handles.
    pub fn of(function: &str) -> Option<Hint> {
        let stem = function.trim_start_matches('<').split(['(', '{']).next().unwrap_or_default();
        let mut depth = 0_u32;
        let is_outside = |letter: &char| {
            depth = depth.saturating_add_signed(i32::from(*letter == '<') - i32::from(*letter == '>'));
            depth == 0
        };
        let name = stem.chars().filter(is_outside).collect::<String>().to_lowercase();
        HINTS.iter().find(|(_, parts)| parts.iter().any(|part| name.contains(part))).map(|&(hint, _)| hint)
    }
}

impl Reason {
    pub fn of(cause: Cause, hint: Option<Hint>) -> Reason {
        use libc::*;
        let (number, arguments, is_uninterruptible) = match cause {
            Cause::Call { number, arguments, is_uninterruptible } => {
                (crate::cpu::current_call(number as c_long), arguments, is_uninterruptible)
            }
            Cause::Fault => return Reason::Fault,
            Cause::Stopped | Cause::Denied => return Reason::Other,
        };
        #[allow(non_upper_case_globals)]
        match (number, hint) {
            // The call that a stop has interrupted is no longer known.
            (SYS_restart_syscall, Some(Hint::Sleep)) => Reason::Sleep,
            (SYS_restart_syscall, Some(Hint::Poll)) => Reason::Poll,
            (SYS_futex | SYS_futex_waitv | SYS_FUTEX_WAIT | SYS_restart_syscall, _) => match hint {
                Some(Hint::Lock | Hint::Barrier) => Reason::Lock,
                Some(Hint::Join) => Reason::Join,
                _ => Reason::Condition,
            },
            (SYS_flock | SYS_fcntl, _) => Reason::Lock,
            (SYS_semop | SYS_semtimedop, _) => Reason::Condition,
            (SYS_nanosleep | SYS_clock_nanosleep | SYS_rt_sigsuspend | SYS_rt_sigtimedwait, _) => {
                Reason::Sleep
            }
            (SYS_pselect6, _) if arguments[0] as u32 == 0 => Reason::Sleep,
            (SYS_ppoll, _) if arguments[1] as u32 == 0 => Reason::Sleep,
            (SYS_pselect6 | SYS_ppoll | SYS_io_uring_enter, _) => Reason::Poll,
            (SYS_epoll_pwait | SYS_epoll_pwait2, _) => Reason::Poll,
            (SYS_wait4 | SYS_waitid | SYS_clone | SYS_clone3, _) => Reason::Join,
            (SYS_accept | SYS_accept4, _) => Reason::Connection,
            _ if RECEIVES.contains(&number) || (READS.contains(&number) && !is_uninterruptible) => {
                Reason::Input
            }
            _ if READS.contains(&number) || OTHER_IO.contains(&number) => Reason::Io,
            _ => Reason::Other,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Reason::Lock | Reason::Condition => "lock",
            Reason::Sleep => "sleep",
            Reason::Io | Reason::Input | Reason::Connection => "io",
            Reason::Poll => "poll",
            Reason::Join => "join",
            Reason::Fault => "fault",
            Reason::Other => "other",
        }
    }

    /// Whether it lasts until someone has something for the thread.
    pub fn is_for_an_event(self) -> bool {
        matches!(self, Reason::Condition | Reason::Input | Reason::Connection | Reason::Poll)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_hints_by_what_the_function_does_and_not_by_its_types() {
        let hints = [
            ("__pthread_mutex_cond_lock", Some(Hint::Lock)),
            ("std::condition_variable::wait(std::unique_lock<std::mutex>&)", None),
            ("wait<std::sync::MutexGuard<u8>>", None),
            ("<std::sys::sync::mutex::futex::Mutex>::lock_contended", Some(Hint::Lock)),
            ("std::thread::JoinInner<T>::join", Some(Hint::Join)),
            ("core::ops::function::FnOnce::call_once", None),
        ];
        assert_eq!(hints.map(|it| Hint::of(it.0)), hints.map(|it| it.1));
    }
}
