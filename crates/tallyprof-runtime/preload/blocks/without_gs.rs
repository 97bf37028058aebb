//! Goes on counting blocks in a program that needs the gs segment itself.
//!
//! Each instruction that reaches a counter is replaced by one of the same length, which reaches a **window** behind
//! its module's trampolines, atomically. The window is a second view of one array, which all threads share.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::arch::Syscall;
use crate::gate::GATE;
use crate::kernel::{MREMAP_FIXED, Pages, call, input};
use crate::layout::{self, Segment};
use crate::plan::Plan;
use crate::plan_layout::{COUNTS_BLOCKS, Counters, FIRST_COUNTER};
use crate::session::Session;
use crate::{counters, gs_base, modules};

/// The offset of that array, or 0.
static SHARED: AtomicU64 = AtomicU64::new(0);
static IS_DONE: AtomicU64 = AtomicU64::new(0);

/// Before the calling thread first sets or reads its base.
pub fn begin(session: Session) {
    if !gs_base::counts_blocks() {
        return;
    }
    if gs_base::give_up() {
        let is_within = session.header.counts_within.load(Relaxed) != 0;
        session.warn(if is_within { layout::WARNING_GS_TAKEN_WITHIN } else { layout::WARNING_GS_TAKEN });
        renew(session);
        announce(session);
    }
    // Another thread may be at it.
    while IS_DONE.load(SeqCst) == 0 {
        crate::kernel::yield_cpu();
    }
    // Else the thread has set its own by now.
    if gs_base::read().is_some_and(|base| session.has_in_view(base)) {
        gs_base::clear();
    }
}

/// Takes a new array, as the child of a fork must.
pub fn renew(session: Session) {
    if gs_base::is_the_programs() {
        let shared = if session.is_closed() { None } else { counters::allocate(session) };
        SHARED.store(shared.map_or(0, |(_, offset)| offset), SeqCst);
        modules::with_list(|listed| listed.for_each(|(segment, _)| follow(session, segment)));
        IS_DONE.store(1, SeqCst);
    }
}

pub fn announce(session: Session) {
    let offset = SHARED.load(SeqCst);
    if offset != 0
        && GATE.process.load(Relaxed) != 0
        && let Some(draft) = session.draft_essential(layout::MESSAGE_SHARED_COUNTERS, size_of::<u64>())
    {
        // SAFETY: the body is ours, aligned and of this size.
        unsafe { draft.body().cast::<u64>().write(offset) };
        session.post(draft);
    }
}

/// Changes a module's trampolines, if the program has the segment. `segment` is its first.
pub fn follow(session: Session, segment: &Segment) {
    if gs_base::is_the_programs() {
        rewrite(session, segment);
    }
}

/// Writes them anew, without the segments that are no longer ours.
pub fn rewrite(session: Session, segment: &Segment) {
    let plan = Plan::of(segment).filter(|plan| plan.has(COUNTS_BLOCKS));
    if plan.is_some_and(|plan| convert(session, &plan, segment).is_none()) {
        session.warn(layout::WARNING_NO_MEMORY);
    }
}

fn convert(session: Session, plan: &Plan, segment: &Segment) -> Option<()> {
    let start = Some(segment.trampolines.load(SeqCst) as usize).filter(|&start| start != 0)?;
    let (bytes, pages) = (plan.code_bytes(), plan.counter_pages());
    // SAFETY: the window is mapped, writable and aligned, and holds only atomics.
    unsafe { &*((start + bytes) as *const Counters) }.stack_limit.store(u64::MAX, Relaxed);
    let shared = counters::at(session, SHARED.load(SeqCst)).filter(|_| !pages.is_empty());
    let window = start + bytes + FIRST_COUNTER as usize;
    // SAFETY: with an old size of 0 this maps the array's pages again, in place of the window's own.
    let view = shared.and_then(|shared| unsafe {
        call(Syscall::Mremap, [input(shared) + pages.start, 0, pages.len(), MREMAP_FIXED, window]).ok()
    });
    let mut code = Pages::new(bytes)?;
    plan.fill(code.bytes(), start, plan.origin(segment), !gs_base::is_the_programs())?;
    code.make_executable(bytes)?;
    let (from, _) = code.into_raw();
    // SAFETY: each instruction starts where it did, and the kernel swaps all pages while no thread can run them.
    unsafe { call(Syscall::Mremap, [from as usize, bytes, bytes, MREMAP_FIXED, start]) }.ok()?;
    (view.is_some() || pages.is_empty() || !gs_base::is_the_programs()).then_some(())
}
