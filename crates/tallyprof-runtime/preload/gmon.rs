//! Takes the place of glibc's support for gprof.

use core::ffi::c_int;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::gate::{MODE, Mode, is_in};
use crate::process::{post_pause, with_session};
use crate::startup::ensure_started;
use crate::{gate, kernel, loader, memory};

/// Pauses or resumes counts and samples for the whole process, as in glibc.
#[unsafe(no_mangle)]
extern "C" fn moncontrol(on: c_int) {
    let (from, to) = if on == 0 { (Mode::Counting, Mode::Paused) } else { (Mode::Paused, Mode::Counting) };
    if !is_in(from) {
        return;
    }
    with_session(|session, _| {
        if MODE.compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok() {
            gate::refresh();
            if on == 0 {
                memory::empty_caches();
            }
            post_pause(session, on == 0);
        }
    });
}

/// glibc's would start a timer, and write gmon.out at the end.
#[unsafe(no_mangle)]
extern "C" fn __monstartup(_low: usize, _high: usize) {
    const SIGPROF: i32 = 27;
    static HANDLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn ignore(_: c_int) {}
    ensure_started();
    // Alone, a `-pg` program has a handler for this signal, and so survives it.
    if !HANDLED.swap(true, Relaxed) {
        // SAFETY: the handler does nothing.
        unsafe { kernel::set_signal_handler(SIGPROF, ignore as *const ()) };
        with_session(|session, _| loader::speed_up_hooks(session));
    }
    moncontrol(1);
}

#[unsafe(no_mangle)]
extern "C" fn monstartup(low: usize, high: usize) {
    __monstartup(low, high);
}

/// Counting goes on, so that destructors are counted too.
#[unsafe(no_mangle)]
extern "C" fn _mcleanup() {}
