//! Reads the outermost part of a stack that a sample's copy does not reach, as soon after the sample as can be.
//!
//! That is the part which the thread overwrites first. What lies between keeps for longer, and the
//! analyser reads it, as far as it needs to.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::event::{Event, OuterStack, Timed};
use crate::ids::Tid;
use crate::{layout, remote};

const MOST_BYTES: u64 = 256 << 10;

/// `None` if what was `copied` reaches the top of the thread's stack, which has this size.
pub fn read(
    thread: Tid,
    stack_pointer: u64,
    copied: u64,
    [top, size]: [u64; 2],
    most_bytes: u64,
) -> Option<OuterStack> {
    let start = match top.checked_sub(stack_pointer).filter(|&depth| depth <= size) {
        Some(depth) => top - Some(depth).filter(|&depth| depth > copied)?.min(most_bytes),
        // It may be in a handler, on a signal stack.
        None => top.checked_sub(layout::STACK_TOP_BYTES.min(size / 2)).filter(|&start| start < top)?,
    };
    Some(OuterStack { start, bytes: remote::read(thread, start, (top - start) as usize) })
}

/// `stack_of` gives the top and the size of a thread's stack. Returns whether any sample was too short.
pub fn attach(events: &mut [Timed], stack_of: impl Fn(Tid) -> Option<[u64; 2]>) -> bool {
    let mut stacks: FxHashMap<Tid, Arc<OuterStack>> = FxHashMap::default();
    for (_, event) in events {
        let Event::Sample(sample) = event else { continue };
        let (tid, copied) = (sample.task.tid, sample.stack.len() as u64);
        let Some((registers, stack @ [top, size])) = sample.registers.as_ref().zip(stack_of(tid)) else {
            continue;
        };
        if sample.outer_stack.is_none()
            && !sample.has_lost_its_stack()
            && !(top.saturating_sub(copied.min(size))..=top).contains(&registers.sp())
        {
            let new = || read(tid, registers.sp(), copied, stack, MOST_BYTES).map(Arc::new);
            sample.outer_stack = stacks.get(&tid).cloned().or_else(new);
            stacks.extend(sample.outer_stack.clone().map(|outer| (tid, outer)));
        }
    }
    !stacks.is_empty()
}
