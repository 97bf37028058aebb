//! Makes a process known to the recorder, also after a `fork`, before the runtime works in it.

use core::sync::atomic::Ordering::Relaxed;

use crate::gate::{GATE, Mode, is_in, switch_off};
use crate::layout::{MESSAGE_PAUSE, MESSAGE_RESUME};
use crate::link::Link;
use crate::session::Session;
use crate::signal_stack::SignalStack;
use crate::thread::{InRuntime, ThreadState};
use crate::{gate, gs_base, identity, modules, own_stack, timer};

/// A program that pauses and resumes in a tight loop waits for the recorder past this backlog.
const BACKLOG_BYTES: u64 = 1 << 20;

/// Called in the child, to let go of the parent's counts of accesses.
pub static AFTER_FORK: Link<fn()> = Link::new();

/// Called in the child once it has its number, to let go of the parent's counters.
pub static AFTER_FORK_OF_COUNTERS: Link<fn(Session, &ThreadState)> = Link::new();

pub fn take_number(session: Session, in_runtime: &InRuntime<'_>) {
    GATE.process.store(session.header.last_process.fetch_add(1, Relaxed) + 1, Relaxed);
    GATE.pid.store(identity::learn(session, in_runtime.thread), Relaxed);
}

pub fn announce(session: Session, in_runtime: &InRuntime<'_>) {
    modules::post(session, modules::listed());
    identity::register(session, in_runtime);
    if is_in(Mode::Paused) {
        post_pause(session, true);
    }
}

/// In the child of a fork, leaves the parent's tables behind and announces the new process.
pub fn notice_fork(session: Session, in_runtime: &InRuntime<'_>) {
    if GATE.process.load(Relaxed) == 0 && !is_in(Mode::Starting) {
        in_runtime.forget_tables();
        AFTER_FORK.get().inspect(|handler| handler());
        SignalStack::forget_all_but(in_runtime.thread.timer.stack.get());
        identity::note_fork();
        take_number(session, in_runtime);
        AFTER_FORK_OF_COUNTERS.get().inspect(|handler| handler(session, in_runtime.thread));
        timer::start(session, in_runtime.thread);
        announce(session, in_runtime);
        gate::refresh();
    }
}

/// For a fork that the C library was not told of.
pub fn notice_bare_fork() {
    if GATE.process.load(Relaxed) == 0 {
        with_session(|_, _| {});
    }
}

/// Runs `work` as the runtime's own, in a process that the recorder knows of.
pub fn with_session(work: impl FnOnce(Session, &InRuntime<'_>)) {
    if !is_in(Mode::Off) {
        own_stack::run(|| with_session_here(work));
    }
}

/// The same, for a thread that is on a stack of the runtime's.
pub fn with_session_here(work: impl FnOnce(Session, &InRuntime<'_>)) {
    let Some(session) = Session::current().filter(|_| !is_in(Mode::Off)) else { return };
    if session.is_closed() {
        return switch_off();
    }
    if let Some(in_runtime) = InRuntime::enter(ThreadState::current()) {
        notice_fork(session, &in_runtime);
        work(session, &in_runtime);
    }
}

pub fn post_pause(session: Session, paused: bool) {
    let Some(draft) = session.draft_essential(if paused { MESSAGE_PAUSE } else { MESSAGE_RESUME }, 0) else {
        return;
    };
    // Blocks count on, so the recorder has to read them now.
    if (session.post(draft) > BACKLOG_BYTES || gs_base::counts_blocks()) && !session.await_recorder() {
        session.give_up_if_abandoned();
    }
}
