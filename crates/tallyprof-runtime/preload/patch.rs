//! Asks the recorder how to patch a module, and does it: wholly, or not at all.

use core::slice;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::arch::{self, LARGEST_PAGE_BYTES, NEAR_BYTES, PAGE_BYTES, Syscall};
use crate::blocks::{self, without_gs};
use crate::kernel::{self, Pages, call};
use crate::layout::{self, Segment};
use crate::plan::Plan;
use crate::plan_layout::{COUNTS_BLOCKS, CodeChange, SETS_FS, USES_GS};
use crate::session::Session;
use crate::{counting, gs_base};

const LOWEST_ADDRESS: u64 = 1 << 16;

/// Whether the process started with an instrumented module, which needs its allocators patched.
pub static COUNTS_ACCESSES: AtomicBool = AtomicBool::new(false);

/// Notes the outcome in each of the module's `segments`. `record` is the first, with its path.
///
/// # Safety
/// No other thread may be running the module's code.
pub unsafe fn patch_module<'a>(
    session: Session,
    record: &[u8],
    segments: impl Iterator<Item = &'a Segment> + Clone,
) -> Option<()> {
    let first = segments.clone().next()?;
    let offset = session.ask(record, layout::QUESTION_PLAN, COUNTS_ACCESSES.load(Relaxed).into())?;
    let plan =
        Plan::at(session, offset).filter(|plan| gs_base::counts_blocks() || !plan.has(COUNTS_BLOCKS))?;
    if plan.has(SETS_FS) {
        blocks::give_up_calls(session);
    }
    if plan.has(USES_GS) {
        without_gs::begin(session);
    }
    // SAFETY: passed on to the caller.
    let (start, _) = unsafe { apply(&plan, plan.origin(first), segments.clone()) }?.into_raw();
    first.plan.store(offset, Relaxed);
    first.trampoline_bytes.store((plan.code_bytes() + plan.window_bytes()) as u64, Relaxed);
    segments.for_each(|segment| segment.trampolines.store(start as u64, SeqCst));
    counting::HAS_SITES.fetch_or(plan.head.counters[0] < plan.head.counters[1], Relaxed);
    without_gs::follow(session, first);
    Some(())
}

/// Whether some of the code of a module's first segment is the file's again, as after `MADV_DONTNEED`.
pub fn was_undone(segment: &Segment) -> bool {
    let Some(plan) = Plan::of(segment).filter(|_| segment.stage.load(Relaxed) != layout::RESTORED) else {
        return false;
    };
    let code = segment.start.load(Relaxed)..segment.end.load(Relaxed);
    let mut last_page = 0;
    plan.changes.iter().filter(|change| change.before[0] != change.after[0]).any(|change| {
        let start = plan.origin(segment).wrapping_add(change.place.into());
        // One change tells for its whole page.
        let is_new_page = core::mem::replace(&mut last_page, start / PAGE_BYTES as u64) != last_page;
        let mut bytes = change.before.into_iter().zip(start..start + u64::from(change.bytes));
        // SAFETY: it is in the module's code, which is loaded.
        let is_as_before = |(byte, at)| code.contains(&at) && unsafe { *(at as *const u8) } == byte;
        is_new_page && bytes.all(is_as_before)
    })
}

/// # Safety
/// The segment's module must have been unloaded.
pub unsafe fn free_trampolines(segment: &Segment) {
    if let bytes @ 1.. = segment.trampoline_bytes.load(Relaxed) {
        // SAFETY: only the module led there, and only its first segment has the size.
        drop(unsafe { Pages::from_raw(segment.trampolines.load(Relaxed) as *mut u8, bytes as usize) });
    }
}

/// Whatever can fail comes before the first change to the module.
///
/// # Safety
/// As for [`patch_module`].
unsafe fn apply<'a>(
    plan: &Plan,
    origin: u64,
    segments: impl Iterator<Item = &'a Segment> + Clone,
) -> Option<Pages> {
    let mut area = place_near(origin, plan.code_bytes() + plan.window_bytes())?;
    let start = area.bytes().as_mut_ptr();
    let shift = i32::try_from((start as u64).wrapping_sub(origin) as i64).ok()?;
    kernel::populate(start, plan.code_bytes());
    plan.fill(area.bytes(), start as usize, origin, true)?;
    area.make_executable(plan.code_bytes())?;
    let code_of = |change: &CodeChange| {
        let (start, bytes) = (origin.wrapping_add(change.place.into()), change.bytes.min(5));
        let holds = |it: &Segment| {
            let room = it.end.load(Relaxed).checked_sub(start);
            it.start.load(Relaxed) <= start && room.is_some_and(|room| u64::from(bytes) <= room)
        };
        // SAFETY: it is in the module's code, which is writable whenever this is used.
        let code = || unsafe { slice::from_raw_parts_mut(start as *mut u8, bytes.into()) };
        segments.clone().any(holds).then(code)
    };
    // A debugger's breakpoint, for one, makes the code differ from the file.
    let is_as_planned = |change: &CodeChange| {
        let is_unchanged = |code: &mut [u8]| code.iter().zip(change.before).all(|(&a, b)| a == b);
        change.shifted(shift).is_some() && code_of(change).is_some_and(is_unchanged)
    };
    // It stays executable throughout: a system that forbids that refuses now, and not afterwards.
    let can_change = segments.clone().all(|segment| protect(segment, kernel::READ_WRITE_EXECUTE))
        && plan.changes.iter().all(is_as_planned);
    for change in plan.changes.iter().filter(|_| can_change) {
        let after = change.shifted(shift).unwrap_or(change.before);
        // SAFETY: a byte of a slice. Volatile, or the loop becomes a call of `memcpy`, which is slow to start.
        let write = |(byte, new)| unsafe { core::ptr::write_volatile(byte, new) };
        code_of(change).into_iter().flatten().map(core::ptr::from_mut).zip(after).for_each(write);
        arch::publish_code(origin.wrapping_add(change.place.into()) as usize, change.bytes.into());
    }
    for segment in segments.clone() {
        protect(segment, segment.protection.load(Relaxed) as usize);
    }
    can_change.then_some(area)
}

fn protect(segment: &Segment, protection: usize) -> bool {
    let start = segment.start.load(Relaxed) as usize & !(kernel::page_bytes() - 1);
    // SAFETY: the code stays executable, and ends up as the loader had it.
    unsafe { call(Syscall::Mprotect, [start, segment.end.load(Relaxed) as usize - start, protection]) }
        .is_ok()
}

/// Below the module if there is room. Above it, far enough to leave room for the program's heap.
fn place_near(origin: u64, bytes: usize) -> Option<Pages> {
    let below = (16..NEAR_BYTES.ilog2()).filter_map(|gap| origin.checked_sub(bytes as u64 + (1 << gap)));
    let above = (1..=16).rev().map(|sixteenths| origin + NEAR_BYTES / 16 * sixteenths);
    below.filter(|&hint| hint >= LOWEST_ADDRESS).chain(above).find_map(|hint| {
        let mut pages = Pages::preferably_at(hint as usize & !(LARGEST_PAGE_BYTES - 1), bytes)?;
        ((pages.bytes().as_ptr() as u64).abs_diff(origin) <= NEAR_BYTES).then_some(pages)
    })
}
