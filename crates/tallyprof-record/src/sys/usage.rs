//! The kernel's account of a process, and how it stood when the process became the program.

use std::io::{self, Read};
use std::os::fd::RawFd;
use std::time::Duration;

use nix::sys::time::TimeSpec;
use nix::time::ClockId;

/// The amounts that add up over processes, under the names of their metrics.
pub const AMOUNTS: [&str; 6] =
    ["user_ns", "system_ns", "minor_faults", "major_faults", "voluntary_switches", "involuntary_switches"];

/// In the order of [`AMOUNTS`].
pub type Amounts = [u64; AMOUNTS.len()];

pub fn amounts(usage: &libc::rusage) -> Amounts {
    let ns = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
    [
        ns(usage.ru_utime),
        ns(usage.ru_stime),
        usage.ru_minflt,
        usage.ru_majflt,
        usage.ru_nvcsw,
        usage.ru_nivcsw,
    ]
    .map(|amount| amount as u64)
}

/// `CLOCK_MONOTONIC`. Unlike `Instant`, it can be compared with the times of perf and of other processes.
pub fn clock_ns() -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(0, nanoseconds)
}

fn nanoseconds(time: TimeSpec) -> u64 {
    Duration::from(time).as_nanos() as u64
}

/// The moment before `exec`. What the process used until then is the launcher's, not the program's.
#[derive(Default)]
pub struct Start {
    pub clock_ns: u64,
    pub used: Amounts,
}

/// A [`Start`] on its way, as the kernel wrote it.
#[repr(C)]
struct Message {
    clock: libc::timespec,
    usage: libc::rusage,
}

impl Start {
    /// Bare system calls, inlined, as the launcher's child needs them.
    #[inline(always)]
    pub fn send_now(socket: RawFd) {
        // SAFETY: zeros are a valid message, which outlives the calls.
        unsafe {
            let mut message: Message = std::mem::zeroed();
            libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_MONOTONIC, &raw mut message.clock);
            libc::syscall(libc::SYS_getrusage, libc::RUSAGE_SELF, &raw mut message.usage);
            libc::syscall(libc::SYS_write, socket, &raw const message, size_of::<Message>());
        }
    }

    pub fn receive(mut socket: impl Read) -> io::Result<Start> {
        let mut bytes = [0_u8; size_of::<Message>()];
        socket.read_exact(&mut bytes)?;
        // SAFETY: a message is all integers, so any bytes make one.
        let Message { clock, usage } =
            unsafe { std::mem::transmute::<[u8; size_of::<Message>()], Message>(bytes) };
        Ok(Start { clock_ns: nanoseconds(clock.into()), used: amounts(&usage) })
    }
}
