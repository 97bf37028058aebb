//! Asks the recorder how to patch a module, and does it: wholly, or not at all.

use core::slice;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{PAGE_BYTES, Syscall};
use crate::counting;
use crate::gate::GATE;
use crate::kernel::{self, Pages, call};
use crate::layout::{self, CodeChange, Fixup, OriginEntry, PlanHead, Segment};
use crate::session::Session;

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
    let Some(offset) = session.ask(record, layout::QUESTION_PLAN, 0) else { return };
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

impl Plan {
    /// The program may have written over it, so `None` unless all of it lies in the shared memory.
    fn at(session: Session, mut offset: u64) -> Option<Plan> {
        // SAFETY: these types consist of integers.
        unsafe {
            let PlanHead { origin, changes, origins, fixups, code_bytes } =
                *take(session, &mut offset, 1)?.first()?;
            Some(Plan {
                origin,
                changes: take(session, &mut offset, changes)?,
                origins: take(session, &mut offset, origins)?,
                fixups: take(session, &mut offset, fixups)?,
                code: take(session, &mut offset, code_bytes)?,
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
                let room = it.end.load(Relaxed).checked_sub(start);
                it.start.load(Relaxed) <= start && room.is_some_and(|room| change.bytes <= room)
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
                    *field.first_chunk_mut()? = (counting::count_patched as *const () as usize).to_le_bytes()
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

/// The `count` items of a plan at `offset`, which is moved past them.
///
/// # Safety
/// Any bits must be a valid `T`.
unsafe fn take<T>(session: Session, offset: &mut u64, count: u64) -> Option<&'static [T]> {
    let bytes = count.checked_mul(size_of::<T>() as u64)?;
    let start = Some(session.reach(*offset, bytes)?.cast::<T>()).filter(|it| it.is_aligned())?;
    *offset += bytes;
    // SAFETY: the items are aligned and in a view, which is never unmapped. The recorder never changes or frees
    // a plan. A stray write of the program's may, so no address from it is used unchecked.
    Some(unsafe { slice::from_raw_parts(start, count as usize) })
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of its parts, if a plan with this head is accepted.
    fn read(head: [u64; 5], misalignment: u64) -> Option<[usize; 4]> {
        let session = crate::testing::session();
        let block = session.allocate_zeroed(4096).unwrap();
        // SAFETY: the block is ours, and large enough.
        unsafe { block.start.add(misalignment as usize).cast::<[u64; 5]>().write_unaligned(head) };
        let plan = Plan::at(session, block.offset + misalignment)?;
        Some([plan.changes.len(), plan.origins.len(), plan.fixups.len(), plan.code.len()])
    }

    #[test]
    fn a_plan_that_was_written_over_is_refused_unless_it_lies_in_the_shared_memory() {
        assert_eq!(read([0, 1, 2, 3, 4], 0), Some([1, 2, 3, 4]));
        assert_eq!(read([0, 1, 2, 3, 4], 4), None);
        // Multiplied by the size of any item but a byte, the first wraps to 0.
        for stray in [2f64.to_bits(), u64::MAX, 1 << 40] {
            for word in 1..5 {
                let mut head = [0, 1, 2, 3, 4];
                head[word] = stray;
                assert_eq!(read(head, 0), None, "{head:x?}");
            }
        }
    }
}
