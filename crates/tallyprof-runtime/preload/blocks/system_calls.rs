//! The system calls with which a program makes threads and processes, or could get in the way of counting.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{context, without_gs};
use crate::arch::{PAGE_BYTES, Syscall};
use crate::gate::{self, GATE, Mode};
use crate::kernel::{self, call};
use crate::layout::{self, RESTORED};
use crate::plan::Plan;
use crate::plan_layout::{COUNTS_BLOCKS, calls};
use crate::probe_state::{self, HAS_GIVEN_UP, Muting, ProbeState};
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{counters, gs_base, modules};

/// In a child that has just got its number.
pub fn after_fork(session: Session, thread: &ThreadState) {
    if gs_base::counts_blocks() && !GATE.has_own_counters.load(Relaxed) {
        renew(session, thread);
    } else if !gs_base::counts_blocks() {
        thread.first_counters.set(None);
        thread.count_in(None);
    }
    without_gs::announce(session);
}

fn renew(session: Session, thread: &ThreadState) {
    counters::begin(session, thread);
    context::restart(session, thread);
    without_gs::renew(session);
}

/// The hooks that count calls would read whatever the program has put in place of their table.
pub fn give_up_calls(session: Session) {
    session.warn(layout::WARNING_FS_TAKEN);
    if !gate::is_in(Mode::Off) {
        gate::enter(Mode::WithoutCalls);
    }
    give_up_accesses(session);
}

/// Probes would do the same.
pub fn give_up_accesses(session: Session) {
    if probe_state::has_probes() && !HAS_GIVEN_UP.swap(true, SeqCst) {
        modules::with_list(|listed| listed.for_each(|(segment, _)| without_gs::rewrite(session, segment)));
    }
}

/// Of any but those that make a child.
pub fn before_call(session: Session, number: u32, [a, b, c]: [usize; 3]) {
    const ARCH_SET_FS: usize = 0x1002;
    const PROT_WRITE: usize = 2;
    match (number, a as u32 as usize) {
        (calls::MPROTECT | calls::PKEY_MPROTECT, _) if c & PROT_WRITE != 0 => {
            restore(session, a as u64, b as u64)
        }
        (calls::ARCH_PRCTL, ARCH_SET_FS) => give_up_calls(session),
        (calls::ARCH_PRCTL, gs_base::ARCH_SET_GS | gs_base::ARCH_GET_GS) => without_gs::begin(session),
        _ => {}
    }
}

/// The first thing that a new process does.
pub fn in_forked_child(session: Session, thread: &ThreadState) {
    // Kernels before 4.14 have not cleared it.
    GATE.process.store(0, Relaxed);
    gate::close();
    ProbeState::current().mute(Muting::Forking, true);
    renew(session, thread);
}

/// Copies would not follow what the program writes into its code. So a module gets its own code back, all at once,
/// and each thread leaves the copies at its next call or return.
fn restore(session: Session, start: u64, bytes: u64) {
    let is_written = |it: &layout::Segment| {
        it.start.load(Relaxed) & !(PAGE_BYTES as u64 - 1) < start.saturating_add(bytes)
            && start < it.end.load(Relaxed)
    };
    modules::with_list(|listed| {
        let patched = listed.clone().filter(|(it, _)| it.trampolines.load(Relaxed) != 0 && is_written(it));
        for area in patched.map(|(segment, _)| segment.trampolines.load(Relaxed)) {
            let module = listed.clone().filter(|(it, _)| it.trampolines.load(Relaxed) == area);
            let is_copied =
                module.clone().any(|(it, _)| Plan::of(it).is_some_and(|plan| plan.has(COUNTS_BLOCKS)));
            let mut is_new = false;
            for (segment, _) in
                module.clone().filter(|(it, _)| is_copied && it.stage.swap(RESTORED, SeqCst) != RESTORED)
            {
                let first = segment.start.load(Relaxed) as usize & !(PAGE_BYTES - 1);
                let bytes = segment.end.load(Relaxed) as usize - first;
                // SAFETY: the pages are a private mapping of the file, in which only the runtime has written.
                let discard = |advice| unsafe { call(Syscall::Madvise, [first, bytes, advice]) };
                let _ = discard(kernel::MADV_DONTNEED).or_else(|_| discard(kernel::MADV_DONTNEED_LOCKED));
                is_new = true;
            }
            if is_new {
                modules::post(session, module);
            }
        }
    });
}
