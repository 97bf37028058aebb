//! Whether accesses are being counted, and how to say that some were not.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::gate::{self, Mode};
use crate::probe_state::{Muting, ProbeState};
use crate::session::Session;

/// Set from the start if there are probes, and else once an instrumented module is loaded.
pub static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

#[inline]
pub fn is_active() -> bool {
    crate::arch::COUNTS_BLOCKS && IS_ACTIVE.load(Relaxed) && !gate::is_in(Mode::Off)
}

#[inline]
pub fn is_counting() -> bool {
    gate::is_in(Mode::Counting)
        && Session::current().is_some_and(|it| it.header.accesses_paused.load(SeqCst) == 0)
}

/// Outside the functions of `--within` it does not.
#[inline]
pub fn counts_allocations() -> bool {
    is_counting() && !ProbeState::current().is_muted_by(Muting::Uncounted)
}

pub fn warn(warning: u64) {
    Session::current().filter(|_| is_active()).inspect(|session| session.warn(warning));
}

#[cold]
pub fn note_loss(accesses: u64) {
    Session::current().filter(|_| is_active()).map(|it| it.header.accesses_lost.fetch_add(accesses, Relaxed));
}
