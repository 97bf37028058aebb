//! What this process inherited for each signal, which the program must inherit in turn.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static CHILD_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

// Rust starts ignoring SIGPIPE before `main`, so only a constructor can see how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn remember() {
        PIPE_WAS_IGNORED.store(is_ignored(Signal::SIGPIPE), Relaxed);
        CHILD_WAS_IGNORED.store(is_ignored(Signal::SIGCHLD), Relaxed);
    }
    remember
};

pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid action, and without a new action the call changes nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// While SIGCHLD is ignored, the kernel throws away the status of children. Stops need no signal.
pub fn expect_only_endings() {
    let action = SigAction::new(SigHandler::SigDfl, SaFlags::SA_NOCLDSTOP, SigSet::empty());
    // SAFETY: installs no handler.
    let _ = unsafe { sigaction(Signal::SIGCHLD, &action) };
}

fn restore_default(signal: Signal) {
    // SAFETY: installs no handler.
    unsafe { libc::signal(signal as i32, libc::SIG_DFL) };
}

pub fn restore_inherited_pipe() {
    if !PIPE_WAS_IGNORED.load(Relaxed) {
        restore_default(Signal::SIGPIPE);
    }
}

/// A command that ignores the signals that this process was started ignoring, and yet can be waited for.
pub fn inheriting_command(program: &OsStr) -> Command {
    restore_default(Signal::SIGCHLD);
    let ignore_again = || {
        for (signal, was_ignored) in [(libc::SIGPIPE, &PIPE_WAS_IGNORED), (libc::SIGCHLD, &CHILD_WAS_IGNORED)]
        {
            if was_ignored.load(Relaxed) {
                // SAFETY: installs no handler.
                unsafe { libc::signal(signal, libc::SIG_IGN) };
            }
        }
        Ok(())
    };
    let mut command = Command::new(program);
    // SAFETY: the closure makes only system calls.
    unsafe { command.pre_exec(ignore_again) };
    command
}
