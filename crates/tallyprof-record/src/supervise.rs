//! Waits for the program to end, collecting meanwhile, and passes signals on to it.

use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll, ppoll};
use nix::sys::signal::{SigSet, Signal, kill, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::getpgid;

use crate::collect::{Collector, doorbell};
use crate::sys::launcher::{Child, Launcher};
use crate::sys::signals;

/// These ask for the end of the recording. The recorder outlives them, to write the profile.
const INTERRUPTS: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// These are only meant for the program, as when a batch system warns a job.
const MESSAGES: [Signal; 2] = [Signal::SIGUSR1, Signal::SIGUSR2];

static CTRL_C_WAS_TYPED: AtomicBool = AtomicBool::new(false);

/// If Ctrl-C was typed at the terminal, ends this process by that signal. A shell takes any other
/// ending to mean that the key was part of the program's work, and goes on with its script or loop.
pub fn end_if_ctrl_c_was_typed() {
    if CTRL_C_WAS_TYPED.load(Relaxed) {
        let _ = raise(Signal::SIGINT).and_then(|()| SigSet::from(Signal::SIGINT).thread_unblock());
    }
}

pub struct Supervisor {
    signals: SignalFd,
    pub interrupted_by: Option<Signal>,
}

impl Supervisor {
    /// Blocks the signals in this thread, and in those that it starts from now on.
    pub fn new() -> io::Result<Supervisor> {
        let heeded = INTERRUPTS.into_iter().chain(MESSAGES).filter(|&signal| !signals::is_ignored(signal));
        let mask: SigSet = heeded.chain([Signal::SIGCHLD, doorbell::SIGNAL]).collect();
        signals::expect_only_endings();
        // A write past `ulimit -f` is to fail, and not to end the recorder.
        (mask | Signal::SIGXFSZ).thread_block()?;
        let signals = SignalFd::with_flags(&mask, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Supervisor { signals, interrupted_by: None })
    }

    /// Collects until `reap` finds that the program has ended.
    pub fn wait<T>(
        &mut self,
        launcher: &Launcher,
        child: &Child,
        collector: &mut Collector<'_>,
        reap: impl FnMut() -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        self.wait_until(None, Some((launcher, child)), collector, reap)?.ok_or(io::ErrorKind::TimedOut.into())
    }

    /// The same, but `None` at the deadline. Without a program to pass it on to, also at an interruption.
    pub fn wait_until<T>(
        &mut self,
        deadline: Option<Instant>,
        program: Option<(&Launcher, &Child)>,
        collector: &mut Collector<'_>,
        mut reap: impl FnMut() -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        let mut rings_are_live = true;
        loop {
            let rings = collector.rings().filter(|_| rings_are_live);
            let sources = [self.signals.as_fd()].into_iter().chain(rings);
            let mut sources: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
            let round = collector.patience();
            let left = deadline.map_or(round, |deadline| deadline.saturating_duration_since(Instant::now()));
            match ppoll(&mut sources, Some(left.min(round).into()), None) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            // The kernel detaches perf from a setuid program, and the rings then never block.
            rings_are_live &= !sources.iter().any(|source| source.revents() == Some(PollFlags::POLLHUP));
            self.read_signals(program)?;
            if let Some(ending) = reap()? {
                // Ctrl-C may have reached the program a moment before it reaches us.
                self.read_signals(None)?;
                return Ok(Some(ending));
            }
            let is_interrupted = program.is_none() && self.interrupted_by.is_some();
            if is_interrupted || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(None);
            }
            collector.round();
        }
    }

    /// Sleeps until `reap` finds that the program has ended. It is asked whenever a child ends.
    pub fn wait_idly<T>(
        &mut self,
        launcher: &Launcher,
        child: &Child,
        mut reap: impl FnMut() -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        loop {
            match poll(&mut [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE) {
                Ok(_) | Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            self.read_signals(Some((launcher, child)))?;
            if let Some(ending) = reap()? {
                self.read_signals(None)?;
                return Ok(ending);
            }
        }
    }

    /// The number of the signal that has asked for the end, if one has.
    pub fn interruption(&mut self) -> Option<i32> {
        let _ = self.read_signals(None);
        self.interrupted_by.map(|signal| signal as i32)
    }

    fn read_signals(&mut self, program: Option<(&Launcher, &Child)>) -> io::Result<()> {
        while let Some(received) = self.signals.read_signal()? {
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            CTRL_C_WAS_TYPED
                .fetch_or(signal == Signal::SIGINT && received.ssi_code == libc::SI_KERNEL, Relaxed);
            let is_interrupt = INTERRUPTS.contains(&signal);
            let is_repeated = is_interrupt && self.interrupted_by.replace(signal) == Some(signal);
            let Some((launcher, child)) = program else { continue };
            let is_from_program = received.ssi_pid == child.pid.as_raw() as u32;
            if is_interrupt || (MESSAGES.contains(&signal) && !is_from_program) {
                let has_it = launcher.group_also_got(signal) && getpgid(Some(child.pid)) == getpgid(None);
                // Someone who signals by pattern hits the helper too. Their second try gets through.
                if !has_it || (is_repeated && received.ssi_code == libc::SI_USER && !is_from_program) {
                    let _ = kill(child.pid, signal);
                }
            }
        }
        Ok(())
    }
}
