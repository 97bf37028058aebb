//! The system calls with which a program makes threads and processes, or could get in the way of counting.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{context, without_gs};
use crate::arch::{PAGE_BYTES, Syscall};
use crate::gate::{self, GATE, Mode};
use crate::kernel::{self, call};
use crate::layout::{self, RESTORED};
use crate::plan::Plan;
use crate::plan_layout::{COUNTS_BLOCKS, WATCHED_CALLS};
use crate::probe_state::{self, HAS_GIVEN_UP, Muting, ProbeState};
use crate::session::Session;
use crate::thread::ThreadState;
use crate::{counters, gs_base, modules, process};

const CLONE_VM: u64 = 0x100;
const CLONE_VFORK: u64 = 0x4000;
/// What glibc passes to `clone`.
const GLIBC_THREAD: u64 = 0x3d_0f00;
const GLIBC_FORK: u64 = 0x120_0011;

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
fn give_up_accesses(session: Session) {
    if probe_state::has_probes() && !HAS_GIVEN_UP.swap(true, SeqCst) {
        modules::with_list(|listed| listed.for_each(|(segment, _)| without_gs::rewrite(session, segment)));
    }
}

/// Given the number and the first three arguments. Returns 0 if a child must call [`in_child`].
#[unsafe(export_name = "tallyprof_own_system_call")]
pub extern "C" fn before_system_call(&[number, a, b, c]: &[u64; 4]) -> u64 {
    const ARCH_SET_FS: usize = 0x1002;
    const PROT_WRITE: u64 = 2;
    let [mprotect, clone, fork, arch_prctl, pkey_mprotect, clone3] = WATCHED_CALLS;
    let Some(session) = Session::current() else { return 1 };
    let clone_flags = match number as u32 {
        it if it == clone => a,
        it if it == fork => 0,
        // SAFETY: the kernel has just read that word.
        it if it == clone3 && a != 0 && kernel::is_readable(a as usize) => unsafe {
            (a as *const u64).read_unaligned()
        },
        it => {
            match a as u32 as usize {
                _ if (it == mprotect || it == pkey_mprotect) && c & PROT_WRITE != 0 => restore(session, a, b),
                ARCH_SET_FS if it == arch_prctl => give_up_calls(session),
                gs_base::ARCH_SET_GS | gs_base::ARCH_GET_GS if it == arch_prctl => without_gs::begin(session),
                _ => {}
            }
            return 1;
        }
    };
    match clone_flags & (CLONE_VM | CLONE_VFORK) {
        0 => 0,
        CLONE_VM if clone_flags == GLIBC_THREAD => 0,
        CLONE_VM => {
            session.warn(layout::WARNING_BARE_THREAD);
            give_up_accesses(session);
            1
        }
        // The parent waits meanwhile, so the child may add to its counters.
        _ => 1,
    }
}

/// The first thing that a new thread or process does. `flags` is the first argument of the call that made it.
#[unsafe(export_name = "tallyprof_own_child")]
pub extern "C" fn in_child(&[_, flags, ..]: &[u64; 4]) -> u64 {
    let (Some(session), thread) = (Session::current(), ThreadState::current()) else { return 0 };
    if thread.first_counters.get().is_none() && GATE.process.load(Relaxed) != 0 {
        counters::begin(session, thread);
        return 0;
    }
    // Kernels before 4.14 have not cleared it.
    GATE.process.store(0, Relaxed);
    gate::close();
    ProbeState::current().mute(Muting::Forking, true);
    renew(session, thread);
    // glibc has yet to set up the list by which a thread's end is noticed, and calls the runtime when it has.
    if flags != GLIBC_FORK {
        process::with_session_here(|_, _| {});
    }
    0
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
