//! Reads a module's plan from the shared memory, and makes its trampolines.

use core::mem::offset_of;
use core::slice;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::{self, PAGE_BYTES};
use crate::gate::GATE;
use crate::kernel::input;
use crate::layout::Segment;
use crate::link::Link;
use crate::plan_layout::{CodeChange, FIRST_COUNTER, Fixup, HOOKS, OriginEntry, PlanHead, Springboard};
use crate::probe_state::{HAS_GIVEN_UP, ProbeState};
use crate::session::Session;
use crate::thread::ThreadState;

/// In the order of `plan_layout::Hook`.
pub static HOOK_ADDRESSES: Link<[extern "C" fn(); HOOKS]> = Link::new();

pub struct Plan {
    pub head: PlanHead,
    pub changes: &'static [CodeChange],
    pub origins: &'static [OriginEntry],
    pub springboards: &'static [Springboard],
    fixups: &'static [u32],
    code: &'static [u8],
}

impl Plan {
    /// The program may have written over it, so `None` unless all of it lies in the shared memory.
    pub fn at(session: Session, mut offset: u64) -> Option<Plan> {
        // SAFETY: these types consist of integers.
        unsafe {
            let head = PlanHead { ..*take(session, &mut offset, 1)?.first()? };
            Some(Plan {
                changes: take(session, &mut offset, head.changes)?,
                origins: take(session, &mut offset, head.origins)?,
                springboards: take(session, &mut offset, head.springboards)?,
                fixups: take(session, &mut offset, head.fixups)?,
                code: take(session, &mut offset, head.code_bytes)?,
                head,
            })
        }
    }

    /// Of a module's first segment. It needs no recorder.
    pub fn of(segment: &Segment) -> Option<Plan> {
        Plan::at(Session::current()?, Some(segment.plan.load(Relaxed)).filter(|&offset| offset != 0)?)
    }

    pub fn has(&self, traits: u64) -> bool {
        self.head.traits & traits != 0
    }

    /// Where the origin is in memory.
    pub fn origin(&self, segment: &Segment) -> u64 {
        segment.bias.load(Relaxed).wrapping_add(self.head.origin)
    }

    pub fn code_bytes(&self) -> usize {
        self.code.len().next_multiple_of(arch::LARGEST_PAGE_BYTES)
    }

    /// The pages of an array that hold its counters.
    pub fn counter_pages(&self) -> core::ops::Range<usize> {
        let [start, end] = self.head.counters.map(|it| it as u32 as usize);
        start & !(PAGE_BYTES - 1)..end.max(start).next_multiple_of(PAGE_BYTES)
    }

    /// The trampolines are followed by room for the head of an array, and for those pages. See `blocks::without_gs`.
    pub fn window_bytes(&self) -> usize {
        FIRST_COUNTER as usize + self.counter_pages().len()
    }

    /// Writes the trampolines that are to run at `start`, for a module whose origin is at `origin`.
    pub fn fill(&self, out: &mut [u8], start: usize, origin: u64, has_gs: bool) -> Option<()> {
        let shift = i32::try_from((start as u64).wrapping_sub(origin) as i64).ok()?;
        out.get_mut(..self.code.len())?.copy_from_slice(self.code);
        for (slot, hook) in out.as_chunks_mut().0.iter_mut().zip(HOOK_ADDRESSES.get()?) {
            *slot = (*hook as usize).to_le_bytes();
        }
        let (window, first_page) = (start + self.code_bytes(), self.counter_pages().start);
        #[cfg_attr(target_arch = "aarch64", allow(unused_variables, reason = "no counters are in gs"))]
        let in_window = |place: u32| match place.checked_sub(FIRST_COUNTER) {
            None => window + place as usize,
            Some(_) => (window + FIRST_COUNTER as usize + place as usize).wrapping_sub(first_page),
        };
        for &fixup in self.fixups {
            let (kind, offset) = Fixup::parse(fixup)?;
            let field = out.get_mut(offset..)?;
            let add = |field: &mut [u8], amount: i32| arch::add_to_distance(field.first_chunk_mut()?, amount);
            match kind {
                Fixup::Distance => add(field, shift.checked_neg()?)?,
                Fixup::DistanceBack => add(field, shift)?,
                Fixup::Gate => *field.first_chunk_mut()? = input(&GATE.open).to_le_bytes(),
                Fixup::GateMask => *field.first_chunk_mut()? = input(&GATE.mask).to_le_bytes(),
                Fixup::CountersOffset => {
                    add(field, ThreadState::offset().wrapping_add(offset_of!(ThreadState, reached)) as i32)?
                }
                Fixup::ThroughGs if has_gs => {}
                #[cfg(target_arch = "x86_64")]
                Fixup::ThroughGs => arch::bypass_gs(field, start + offset, in_window)?,
                #[cfg(target_arch = "aarch64")]
                Fixup::ThroughGs => return None,
                #[cfg(target_arch = "x86_64")]
                Fixup::ThreadPointer | Fixup::PageCache if HAS_GIVEN_UP.load(Relaxed) => {
                    arch::bypass_fs(field, start + offset, window)?
                }
                Fixup::ThreadPointer => {}
                Fixup::PageCache => add(field.get_mut(5..)?, ProbeState::offset() as i32)?,
            }
        }
        Some(())
    }
}

impl CodeChange {
    /// `after`, for trampolines that lie `shift` bytes from the origin.
    pub fn shifted(&self, shift: i32) -> Option<[u8; 5]> {
        let mut after = self.after;
        after
            .get_mut(..self.bytes.into())?
            .last_chunk_mut()
            .map_or(Some(()), |it| arch::add_to_distance(it, shift))?;
        Some(after)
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes of its parts, if a plan with this head is accepted.
    fn read(head: [u64; 6], misalignment: u64) -> Option<[usize; 5]> {
        let session = crate::testing::session();
        let block = session.allocate_zeroed(4096).unwrap();
        // SAFETY: the block is ours, and large enough.
        unsafe { block.start.add(misalignment as usize).cast::<[u64; 6]>().write_unaligned(head) };
        let plan = Plan::at(session, block.offset + misalignment)?;
        Some([
            plan.changes.len(),
            plan.origins.len(),
            plan.springboards.len(),
            plan.fixups.len(),
            plan.code.len(),
        ])
    }

    #[test]
    fn a_plan_that_was_written_over_is_refused_unless_it_lies_in_the_shared_memory() {
        assert_eq!(read([0, 1, 2, 3, 4, 5], 0), Some([1, 2, 3, 4, 5]));
        assert_eq!(read([0, 1, 2, 3, 4, 5], 4), None);
        // Multiplied by the size of any item but a byte, the first wraps to 0.
        for stray in [2f64.to_bits(), u64::MAX, 1 << 40] {
            for word in 1..6 {
                let mut head = [0, 1, 2, 3, 4, 5];
                head[word] = stray;
                assert_eq!(read(head, 0), None, "{head:x?}");
            }
        }
    }
}
