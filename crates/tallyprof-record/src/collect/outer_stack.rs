//! Reads the part of a stack that a sample's copy lacks, as soon after the sample as can be.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::event::{Event, OuterStack, Sample, Tid, Timed};
use crate::remote;

/// The analyser reads what lies further out, as far as it needs to.
const MOST_BYTES: u64 = 256 << 10;

/// `stack_of` gives the top and the size of a thread's stack. Returns whether any sample was too short.
pub fn attach(events: &mut [Timed], stack_of: impl Fn(Tid) -> Option<[u64; 2]>) -> bool {
    let mut read: FxHashMap<Tid, Arc<OuterStack>> = FxHashMap::default();
    for (_, event) in events {
        let Event::Sample(sample) = event else { continue };
        let Some([start, end]) = missing(sample, &stack_of) else { continue };
        let (tid, bytes) = (sample.task.tid, (end - start).min(MOST_BYTES) as usize);
        let known =
            read.get(&tid).filter(|known| (known.start..known.start + MOST_BYTES / 2).contains(&start));
        let outer = known.cloned().unwrap_or_else(|| {
            let bytes = remote::read(tid, start, bytes);
            Arc::new(OuterStack { start, reaches_top: start + bytes.len() as u64 == end, bytes })
        });
        read.insert(tid, Arc::clone(&outer));
        sample.outer_stack = Some(outer);
    }
    !read.is_empty()
}

fn missing(sample: &Sample, stack_of: impl Fn(Tid) -> Option<[u64; 2]>) -> Option<[u64; 2]> {
    let (stack_pointer, [top, bytes]) = (sample.registers.as_ref()?.sp(), stack_of(sample.task.tid)?);
    let depth =
        top.checked_sub(stack_pointer).filter(|&depth| depth <= bytes && !sample.has_lost_its_stack())?;
    (depth > sample.stack.len() as u64).then_some([stack_pointer + sample.stack.len() as u64, top])
}
