//! Waits for the program to end, collecting meanwhile, and passes signals on to it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::{SigSet, Signal, kill, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid};

use crate::error::{Error, failed_to};
use crate::launcher::Launcher;
use crate::sys::signals;

/// These ask for the end of the recording. The recorder outlives them, to write the profile.
const INTERRUPTS: [Signal; 4] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
/// These are only meant for the program, as when a batch system warns a job.
const MESSAGES: [Signal; 2] = [Signal::SIGUSR1, Signal::SIGUSR2];
/// It is ignored by default, so a late one does no harm.
const WAKE: Signal = Signal::SIGURG;

static CTRL_C_WAS_TYPED: AtomicBool = AtomicBool::new(false);

/// If Ctrl-C was typed at the terminal, ends this process by that signal. A shell takes any other
/// ending to mean that the key was part of the program's work, and goes on with its script or loop.
pub fn end_if_ctrl_c_was_typed() {
    if CTRL_C_WAS_TYPED.load(Relaxed) {
        let _ = raise(Signal::SIGINT).and_then(|()| SigSet::from(Signal::SIGINT).thread_unblock());
    }
}

/// Has the [`Poller`] polled at once. Any thread may call it.
pub fn wake_supervisor() {
    let _ = kill(Pid::this(), WAKE);
}

/// Work that goes on while the program runs.
pub trait Poller {
    /// It is polled when one of these can be read.
    fn descriptors(&self) -> Vec<BorrowedFd<'_>>;
    /// And after this time at the latest.
    fn interval(&self) -> Duration;
    /// Does the work that is due.
    fn poll(&mut self);
}

/// Takes this process's signals, so that it outlives the program.
pub struct Supervisor {
    signals: SignalFd,
    interrupted_by: Option<Signal>,
}

impl Supervisor {
    /// Blocks the signals for good, in this thread and in those that it starts from now on. So call it
    /// before starting any thread, and after making every [`Launcher`].
    pub fn new() -> Result<Supervisor, Error> {
        let heeded = INTERRUPTS.into_iter().chain(MESSAGES).filter(|&signal| !signals::is_ignored(signal));
        let mask: SigSet = heeded.chain([Signal::SIGCHLD, WAKE]).collect();
        signals::expect_only_endings();
        // A write past `ulimit -f` is to fail, and not to end the recorder.
        let signals = (mask | Signal::SIGXFSZ)
            .thread_block()
            .and_then(|()| SignalFd::with_flags(&mask, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK));
        Ok(Supervisor { signals: signals.map_err(failed_to("watch for signals"))?, interrupted_by: None })
    }

    /// Runs a command to its end, with nothing to do meanwhile.
    pub fn run(&mut self, launcher: &mut Launcher) -> Result<ExitStatus, Error> {
        launcher.fork()?;
        launcher.release()?;
        let exit = self.wait(launcher, None, || launcher.try_wait())?;
        launcher.start().map(|_| exit.status)
    }

    /// Waits until `reap` finds that the program has ended. It is asked whenever a child ends.
    pub fn wait<T>(
        &mut self,
        program: &Launcher,
        poller: Option<&mut dyn Poller>,
        reap: impl FnMut() -> io::Result<Option<T>>,
    ) -> Result<T, Error> {
        Ok(self.wait_until(None, Some(program), poller, reap)?.expect("there is no deadline"))
    }

    /// The same, but `None` at the deadline. Without a program to pass it on to, also at an interruption.
    pub fn wait_until<T>(
        &mut self,
        deadline: Option<Instant>,
        program: Option<&Launcher>,
        mut poller: Option<&mut dyn Poller>,
        mut reap: impl FnMut() -> io::Result<Option<T>>,
    ) -> Result<Option<T>, Error> {
        let mut has_hung_up = false;
        let mut wait = || loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let timeout = left.into_iter().chain(poller.as_ref().map(|it| it.interval())).min();
            // The kernel detaches perf from a setuid program, and its descriptors then never block.
            let descriptors = poller.as_ref().filter(|_| !has_hung_up).map(|it| it.descriptors());
            has_hung_up |= self.sleep(descriptors.unwrap_or_default(), timeout)?;
            self.read_signals(program)?;
            if let Some(ending) = reap()? {
                // Ctrl-C may have reached the program a moment before it reaches us.
                return self.read_signals(None).map(|()| Some(ending));
            }
            let is_interrupted = program.is_none() && self.interrupted_by.is_some();
            if is_interrupted || deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Ok(None);
            }
            poller.iter_mut().for_each(|poller| poller.poll());
        };
        wait().map_err(failed_to("wait for the program"))
    }

    /// Until a signal comes or a descriptor can be read. Returns whether one has hung up.
    fn sleep(&self, descriptors: Vec<BorrowedFd<'_>>, timeout: Option<Duration>) -> io::Result<bool> {
        let all = [self.signals.as_fd()].into_iter().chain(descriptors);
        let mut all: Vec<_> = all.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
        match ppoll(&mut all, timeout.map(Into::into), None) {
            Ok(_) | Err(Errno::EINTR) => Ok(all.iter().any(|it| it.revents() == Some(PollFlags::POLLHUP))),
            Err(error) => Err(error.into()),
        }
    }

    /// How a run that did not succeed ended, in words that follow "the program".
    pub fn failure(&self, status: ExitStatus) -> Option<String> {
        if let Some(number) = status.signal() {
            let name =
                Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |it| it.to_string());
            Some(format!("was killed by {name}"))
        } else if let Some(code @ 1..) = status.code() {
            Some(format!("exited with status {code}"))
        } else {
            self.interrupted_by.map(|signal| format!("was sent {signal}, and may have ended early"))
        }
    }

    /// The number of the signal that has asked for the end, if one has.
    pub fn interruption(&mut self) -> Option<i32> {
        let _ = self.read_signals(None);
        self.interrupted_by.map(|signal| signal as i32)
    }

    fn read_signals(&mut self, program: Option<&Launcher>) -> io::Result<()> {
        while let Some(received) = self.signals.read_signal()? {
            let signal = Signal::try_from(received.ssi_signo as i32)?;
            CTRL_C_WAS_TYPED
                .fetch_or(signal == Signal::SIGINT && received.ssi_code == libc::SI_KERNEL, Relaxed);
            let is_interrupt = INTERRUPTS.contains(&signal);
            let is_repeated = is_interrupt && self.interrupted_by.replace(signal) == Some(signal);
            let Some(launcher) = program else { continue };
            let child = launcher.child();
            let is_from_program = received.ssi_pid == child.as_raw() as u32;
            if is_interrupt || (MESSAGES.contains(&signal) && !is_from_program) {
                let has_it = launcher.group_also_got(signal) && getpgid(Some(child)) == getpgid(None);
                // Someone who signals by pattern hits the helper too. Their second try gets through.
                if !has_it || (is_repeated && received.ssi_code == libc::SI_USER && !is_from_program) {
                    let _ = kill(child, signal);
                }
            }
        }
        Ok(())
    }
}
