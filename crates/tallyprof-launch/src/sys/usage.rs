//! The kernel's account of a process, and how it stood when the process became the program.

use std::io::{self, Read};
use std::os::fd::RawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::time::TimeSpec;
use nix::time::ClockId;

use tallyprof_profile::metrics::{MAX_RSS, SYSTEM, USER};
use tallyprof_profile::{BaseUnit, Metric};

use crate::procfs::{CpuNs, Pid};

/// The amounts that add up over processes, under the names of their metrics.
const COUNTS: [&str; 4] = ["minor_faults", "major_faults", "voluntary_switches", "involuntary_switches"];

/// What one or more processes used.
#[derive(Debug, Default)]
pub struct ResourceUsage {
    /// Time in user code and in the kernel, minor and major faults, voluntary and involuntary switches.
    pub amounts: [u64; 2 + COUNTS.len()],
    /// Of the largest process.
    pub max_rss_bytes: u64,
}

impl ResourceUsage {
    fn of(usage: &libc::rusage) -> ResourceUsage {
        let libc::rusage { ru_utime, ru_stime, ru_minflt, ru_majflt, ru_nvcsw, ru_nivcsw, .. } = *usage;
        let ns = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
        let amounts = [ns(ru_utime), ns(ru_stime), ru_minflt, ru_majflt, ru_nvcsw, ru_nivcsw];
        ResourceUsage { amounts: amounts.map(|it| it as u64), max_rss_bytes: usage.ru_maxrss as u64 * 1024 }
    }

    /// The first two amounts.
    pub fn cpu_ns(&self) -> CpuNs {
        [self.amounts[0], self.amounts[1]]
    }

    /// Each figure, with its metric.
    pub fn metrics(&self) -> impl Iterator<Item = (Metric, u64)> {
        let metrics = [USER.clone(), SYSTEM.clone()]
            .into_iter()
            .chain(COUNTS.map(|it| Metric::of_run(it, BaseUnit::Count)));
        metrics.zip(self.amounts).chain([(MAX_RSS.clone(), self.max_rss_bytes)])
    }

    /// Leaves out what the process had used before it became the program.
    pub fn since(mut self, start: &Start) -> ResourceUsage {
        for (amount, before) in self.amounts.iter_mut().zip(start.usage.amounts) {
            *amount = amount.saturating_sub(before);
        }
        self
    }

    pub(crate) fn add(&mut self, other: &ResourceUsage) {
        self.amounts.iter_mut().zip(other.amounts).for_each(|(sum, amount)| *sum += amount);
        self.max_rss_bytes = self.max_rss_bytes.max(other.max_rss_bytes);
    }
}

/// The end of a process.
pub struct Exit {
    /// How it ended.
    pub status: ExitStatus,
    /// With the descendants that it waited for.
    pub usage: ResourceUsage,
}

/// Reaps that child of this process, or any, if it has ended.
pub fn try_reap(child: Option<Pid>) -> io::Result<Option<(Pid, Exit)>> {
    let (child, mut status) = (child.map_or(-1, |pid| pid as i32), 0);
    // SAFETY: zeros are a valid `rusage`, and both pointers outlive the call.
    let (found, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child, &raw mut status, libc::WNOHANG, &raw mut usage), usage)
    };
    // The stops of a child that is being traced are reported too.
    let has_ended = nix::errno::Errno::result(found)? > 0 && !libc::WIFSTOPPED(status);
    let exit = || Exit { status: ExitStatus::from_raw(status), usage: ResourceUsage::of(&usage) };
    Ok(has_ended.then(|| (found as Pid, exit())))
}

/// `CLOCK_MONOTONIC`. Unlike `Instant`, it can be compared with the times of perf and of other processes.
pub fn clock_ns() -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(0, nanoseconds)
}

fn nanoseconds(time: TimeSpec) -> u64 {
    Duration::from(time).as_nanos() as u64
}

/// The moment before `exec`. What the process used until then is the launcher's, not the program's.
pub struct Start {
    /// As [`clock_ns`] gives it.
    pub clock_ns: u64,
    pub(crate) usage: ResourceUsage,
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
    pub(crate) fn send_now(socket: RawFd) {
        // SAFETY: zeros are a valid message, which outlives the calls.
        unsafe {
            let mut message: Message = std::mem::zeroed();
            libc::syscall(libc::SYS_clock_gettime, libc::CLOCK_MONOTONIC, &raw mut message.clock);
            libc::syscall(libc::SYS_getrusage, libc::RUSAGE_SELF, &raw mut message.usage);
            libc::syscall(libc::SYS_write, socket, &raw const message, size_of::<Message>());
        }
    }

    pub(crate) fn receive(mut socket: impl Read) -> io::Result<Start> {
        let mut bytes = [0_u8; size_of::<Message>()];
        socket.read_exact(&mut bytes)?;
        // SAFETY: a message is all integers, so any bytes make one.
        let Message { clock, usage } =
            unsafe { std::mem::transmute::<[u8; size_of::<Message>()], Message>(bytes) };
        Ok(Start { clock_ns: nanoseconds(clock.into()), usage: ResourceUsage::of(&usage) })
    }
}
