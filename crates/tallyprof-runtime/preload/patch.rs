//! Asks the recorder how to patch a module, and does it: wholly, or not at all.

use core::mem::size_of;
use core::slice;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use crate::arch::{self, PAGE_BYTES, Syscall};
use crate::kernel::{self, Pages, call};
use crate::layout::{self, CodeChange, Fixup, OriginEntry, PlanHead, Query, Segment};
use crate::process::GATE;
use crate::session::Session;

const POLL_NS: u64 = 100_000_000;
/// Leaves the other half of a jump's reach to the module's own size.
const NEAR_BYTES: u64 = 1 << 30;
const LOWEST_ADDRESS: u64 = 1 << 16;

struct Plan {
    origin: u64,
    changes: &'static [CodeChange],
    origins: &'static [OriginEntry],
    fixups: &'static [u32],
    code: &'static [u8],
}

/// Notes the outcome in each of the module's `segments`. `record` is the first, with its path.
///
/// # Safety
/// No other thread may be running the module's code.
pub unsafe fn patch_module<'a>(
    session: Session,
    record: &[u8],
    segments: impl Iterator<Item = &'a Segment> + Clone,
) {
    let Some(first) = segments.clone().next() else { return };
    let Some(offset) = ask(session, record, layout::QUESTION_PLAN, 0) else { return };
    // SAFETY: passed on to the caller.
    let area = Plan::at(session, offset)
        .and_then(|plan| unsafe { plan.apply(first.bias.load(Relaxed), segments.clone()) });
    if let Some((start, bytes)) = area.map(Pages::into_raw) {
        first.plan.store(offset, Relaxed);
        first.trampoline_bytes.store(bytes as u64, Relaxed);
        segments.for_each(|segment| segment.trampolines.store(start as u64, Relaxed));
    }
}

/// What a place in the trampolines of a module's first segment stands for. It needs no recorder.
pub fn origin_at(segment: &Segment, offset: u64) -> Option<&'static OriginEntry> {
    let origins = Plan::at(Session::current()?, segment.plan.load(Relaxed))?.origins;
    origins.get(origins.partition_point(|entry| u64::from(entry.offset) <= offset).checked_sub(1)?)
}

/// Whether some of the code of a module's first segment is the file's again, as after `MADV_DONTNEED`.
pub fn was_undone(session: Session, segment: &Segment) -> bool {
    let plan = Some(segment.plan.load(Relaxed)).filter(|&it| it != 0).and_then(|it| Plan::at(session, it));
    let code = segment.start.load(Relaxed)..segment.end.load(Relaxed);
    let mut last_page = 0;
    plan.iter().flat_map(|plan| plan.changes).any(|change| {
        let start = segment.bias.load(Relaxed).wrapping_add(change.address);
        // One change tells for its whole page.
        let is_new_page = core::mem::replace(&mut last_page, start / PAGE_BYTES as u64) != last_page;
        let mut bytes = change.before.to_le_bytes().into_iter().zip(start..start + change.bytes);
        // SAFETY: it is in the module's code, which is loaded.
        let is_as_before = |(byte, at)| code.contains(&at) && unsafe { *(at as *const u8) } == byte;
        is_new_page && change.before != change.after && bytes.all(is_as_before)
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

/// See [`Query`]. Waits for as long as the recorder lives.
pub fn ask(session: Session, record: &[u8], question: u64, argument: u64) -> Option<u64> {
    let unanswered = || {
        if !session.is_closed() {
            session.warn(layout::WARNING_UNANSWERED);
        }
        None
    };
    if session.is_closed() || session.is_known_to_be_stalled() {
        return unanswered();
    }
    let draft = session.draft(layout::MESSAGE_QUERY, size_of::<Query>() + record.len())?;
    // SAFETY: the body is aligned, has room for both, and stays ours until it is freed below.
    let request = unsafe {
        draft.body().write_bytes(0, size_of::<Query>());
        draft.body().add(size_of::<Query>()).copy_from_nonoverlapping(record.as_ptr(), record.len());
        &*draft.body().cast::<Query>()
    };
    request.question.store(question, Relaxed);
    request.argument.store(argument, Relaxed);
    let kept = draft.clone();
    session.post(draft);
    session.wake_recorder();
    loop {
        kernel::wait_for_change(&request.state, 0, POLL_NS);
        if request.state.load(Acquire) == layout::ANSWERED {
            let answer = request.answer.load(Relaxed);
            session.free(kept);
            return (answer != 0).then_some(answer);
        }
        if session.is_closed() || !session.await_recorder() {
            return unanswered();
        }
    }
}

impl Plan {
    fn at(session: Session, offset: u64) -> Option<Plan> {
        let head_bytes = size_of::<PlanHead>() as u64;
        // SAFETY: the recorder wrote a plan here, aligned, and nothing changes or frees it.
        unsafe {
            let head = &*session.reach(offset, head_bytes)?.cast::<PlanHead>();
            let bytes = head_bytes
                + head.changes * size_of::<CodeChange>() as u64
                + head.origins * size_of::<OriginEntry>() as u64
                + head.fixups * 4
                + head.code_bytes;
            let changes = session.reach(offset, bytes)?.add(head_bytes as usize).cast::<CodeChange>();
            let origins = changes.add(head.changes as usize).cast::<OriginEntry>();
            let fixups = origins.add(head.origins as usize).cast::<u32>();
            Some(Plan {
                origin: head.origin,
                changes: slice::from_raw_parts(changes, head.changes as usize),
                origins: slice::from_raw_parts(origins, head.origins as usize),
                fixups: slice::from_raw_parts(fixups, head.fixups as usize),
                code: slice::from_raw_parts(
                    fixups.add(head.fixups as usize).cast(),
                    head.code_bytes as usize,
                ),
            })
        }
    }

    /// Whatever can fail comes before the first change to the module.
    ///
    /// # Safety
    /// As for [`patch_module`].
    unsafe fn apply<'a>(
        &self,
        bias: u64,
        segments: impl Iterator<Item = &'a Segment> + Clone,
    ) -> Option<Pages> {
        let origin = bias.wrapping_add(self.origin);
        let mut area = place_near(origin, self.code.len())?;
        let shift = i32::try_from((area.bytes().as_ptr() as u64).wrapping_sub(origin) as i64).ok()?;
        self.fill(area.bytes(), shift)?;
        area.make_executable()?;
        let code_of = |change: &CodeChange| {
            let start = bias.wrapping_add(change.address);
            let holds = |it: &Segment| {
                it.start.load(Relaxed) <= start && start + change.bytes <= it.end.load(Relaxed)
            };
            // SAFETY: it is in the module's code, which is writable whenever this is used.
            let code =
                || unsafe { slice::from_raw_parts_mut(start as *mut u8, change.bytes.min(8) as usize) };
            segments.clone().any(holds).then(code)
        };
        // A debugger's breakpoint, for one, makes the code differ from the file.
        let is_as_planned = |change: &CodeChange| {
            let is_unchanged =
                |code: &mut [u8]| code.iter().zip(change.before.to_le_bytes()).all(|(&a, b)| a == b);
            change.shifted(shift).is_some() && code_of(change).is_some_and(is_unchanged)
        };
        // It stays executable throughout: a system that forbids that refuses now, and not afterwards.
        let can_change = segments.clone().all(|segment| protect(segment, kernel::READ_WRITE_EXECUTE))
            && self.changes.iter().all(is_as_planned);
        for change in self.changes.iter().filter(|_| can_change) {
            let after = change.shifted(shift).unwrap_or(change.before).to_le_bytes();
            code_of(change).into_iter().flatten().zip(after).for_each(|(byte, new)| *byte = new);
        }
        for segment in segments.clone() {
            protect(segment, segment.protection.load(Relaxed) as usize);
        }
        can_change.then_some(area)
    }

    /// `shift` is how far the area lies from where the plan takes it to be.
    fn fill(&self, area: &mut [u8], shift: i32) -> Option<()> {
        area.copy_from_slice(self.code);
        for &fixup in self.fixups {
            let (kind, offset) = Fixup::parse(fixup);
            let field = area.get_mut(offset..)?;
            match kind {
                Fixup::Gate => *field.first_chunk_mut()? = kernel::input(&GATE).to_le_bytes(),
                Fixup::Search => {
                    *field.first_chunk_mut()? = (arch::count_patched as *const () as usize).to_le_bytes()
                }
                Fixup::Distance => {
                    let distance = field.first_chunk_mut()?;
                    *distance = i32::from_le_bytes(*distance).checked_sub(shift)?.to_le_bytes();
                }
            }
        }
        Some(())
    }
}

fn protect(segment: &Segment, protection: usize) -> bool {
    let start = segment.start.load(Relaxed) as usize & !(PAGE_BYTES - 1);
    // SAFETY: the code stays executable, and ends up as the loader had it.
    unsafe { call(Syscall::Mprotect, [start, segment.end.load(Relaxed) as usize - start, protection]) }
        .is_ok()
}

/// Below the module if there is room. Above it, far enough to leave room for the program's heap.
fn place_near(origin: u64, bytes: usize) -> Option<Pages> {
    let below = (16..NEAR_BYTES.ilog2()).filter_map(|gap| origin.checked_sub(bytes as u64 + (1 << gap)));
    let above = (1..=16).rev().map(|sixteenths| origin + NEAR_BYTES / 16 * sixteenths);
    below.filter(|&hint| hint >= LOWEST_ADDRESS).chain(above).find_map(|hint| {
        let mut pages = Pages::preferably_at(hint as usize & !(PAGE_BYTES - 1), bytes)?;
        ((pages.bytes().as_ptr() as u64).abs_diff(origin) <= NEAR_BYTES).then_some(pages)
    })
}
