//! The kernel's account of a process, and how it stood when the process became the program.

use std::io::{self, Read, Write};
use std::time::Duration;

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

/// A clock that, unlike `Instant`, can be sent to another process.
pub fn clock_ns() -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(0, |now| Duration::from(now).as_nanos() as u64)
}

/// The moment before `exec`. What the process used until then is the launcher's, not the program's.
#[derive(Default)]
pub struct Start {
    pub clock_ns: u64,
    pub used: Amounts,
}

type Message = [[u8; 8]; 1 + AMOUNTS.len()];

impl Start {
    pub fn now() -> Start {
        let clock_ns = clock_ns();
        // SAFETY: zeros are a valid `rusage`, which outlives the call.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &raw mut usage);
            usage
        };
        Start { clock_ns, used: amounts(&usage) }
    }

    pub fn send(&self, mut socket: impl Write) -> io::Result<()> {
        let mut message: Message = [self.clock_ns.to_ne_bytes(); _];
        message[1..].copy_from_slice(&self.used.map(u64::to_ne_bytes));
        socket.write_all(message.as_flattened())
    }

    pub fn receive(mut socket: impl Read) -> io::Result<Start> {
        let mut message = Message::default();
        socket.read_exact(message.as_flattened_mut())?;
        let [clock_ns, used @ ..] = message.map(u64::from_ne_bytes);
        Ok(Start { clock_ns, used })
    }
}
