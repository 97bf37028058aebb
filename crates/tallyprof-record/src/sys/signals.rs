//! What the recorder inherited for each signal, which the program must inherit in turn.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::signal::Signal;

static PIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

// Rust starts ignoring SIGPIPE before `main`, so only a constructor can see how it was.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn remember() {
        PIPE_WAS_IGNORED.store(is_ignored(Signal::SIGPIPE), Relaxed);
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

pub fn restore_default(signal: Signal) {
    // SAFETY: installs no handler.
    unsafe { libc::signal(signal as i32, libc::SIG_DFL) };
}

pub fn restore_inherited_pipe() {
    if !PIPE_WAS_IGNORED.load(Relaxed) {
        restore_default(Signal::SIGPIPE);
    }
}
