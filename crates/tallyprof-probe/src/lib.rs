#![doc = include_str!("../README.md")]
#![no_std]

#[allow(unsafe_code)]
mod hook;

use core::marker::PhantomData;

use self::hook::{Kind, mark};

/// The text of `tallyprof.h`, for a build script to write where its C code can include it.
pub const C_HEADER: &str = include_str!("../include/tallyprof.h");

/// Ends its phase or cycle when dropped. It stays on the thread that made it.
#[derive(Debug)]
#[must_use = "it ends when dropped, so bind it: `let _phase = ...`"]
pub struct Guard<'a> {
    end: Kind,
    name: &'a str,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Guard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        mark(self.end, self.name, 0, "");
    }
}

/// This thread is in the phase until the guard is dropped. Phases nest.
#[inline(always)]
pub fn phase(name: &str) -> Guard<'_> {
    phase_begin(name);
    Guard { end: Kind::PhaseEnd, name, on_this_thread: PhantomData }
}

/// Until the guard is dropped, all threads' visits to a phase form one occurrence of it.
#[inline(always)]
pub fn cycle(name: &str) -> Guard<'_> {
    cycle_begin(name);
    Guard { end: Kind::CycleEnd, name, on_this_thread: PhantomData }
}

/// Begins a [`phase`] that does not fit a scope.
#[inline(always)]
pub fn phase_begin(name: &str) {
    mark(Kind::PhaseBegin, name, 0, "");
}

/// Ends what [`phase_begin`] began, on the same thread.
#[inline(always)]
pub fn phase_end(name: &str) {
    mark(Kind::PhaseEnd, name, 0, "");
}

/// Begins a [`cycle`] that does not fit a scope.
#[inline(always)]
pub fn cycle_begin(name: &str) {
    mark(Kind::CycleBegin, name, 0, "");
}

/// Ends what [`cycle_begin`] began.
#[inline(always)]
pub fn cycle_end(name: &str) {
    mark(Kind::CycleEnd, name, 0, "");
}

/// Adds to a total.
#[inline(always)]
pub fn count(name: &str, amount: u64) {
    mark(Kind::Count, name, amount, "");
}

/// Raises a high-water mark.
#[inline(always)]
pub fn peak(name: &str, level: u64) {
    mark(Kind::Peak, name, level, "");
}

/// Adds a measurement to a distribution.
#[inline(always)]
pub fn observe(name: &str, value: u64) {
    mark(Kind::Observe, name, value, "");
}

/// Counts one use of `text`, such as the reason for a cycle.
#[inline(always)]
pub fn tag(name: &str, text: &str) {
    mark(Kind::Tag, name, text.len() as u64, text);
}

/// Stops the whole recording, in all threads and processes, until [`resume`].
#[inline(always)]
pub fn pause() {
    mark(Kind::Pause, "", 0, "");
}

/// Undoes [`pause`].
#[inline(always)]
pub fn resume() {
    mark(Kind::Resume, "", 0, "");
}

/// Discards what has been recorded so far, as after a warm-up.
#[inline(always)]
pub fn reset() {
    mark(Kind::Reset, "", 0, "");
}
