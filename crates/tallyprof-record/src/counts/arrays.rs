//! Reads the arrays of counters that call sites and basic blocks add to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use rustc_hash::FxHashMap;

use crate::event::CounterValues;
use crate::plan_layout::{Counters, FIRST_COUNTER};
use crate::sys::shared::SharedMemory;

/// More than the runtime gives a thread.
const MOST_ARRAYS: usize = 300;

/// A list of arrays, and what has been read from them so far.
#[derive(Default)]
pub struct Arrays {
    /// By a counter's offset in the shared memory.
    taken: FxHashMap<u64, u64>,
    /// As last read.
    offsets: Vec<u64>,
}

impl Arrays {
    /// What the list that starts at `first` has gained. `None` if it makes no sense.
    pub fn read(
        &mut self,
        memory: &mut SharedMemory,
        first: u64,
        array_bytes: u64,
    ) -> Option<Vec<CounterValues>> {
        self.offsets.clear();
        let (mut offset, mut all) = (first, Vec::new());
        while offset != 0 {
            memory.follow_growth();
            (memory.is_block(offset, array_bytes) && self.offsets.len() < MOST_ARRAYS).then_some(())?;
            self.offsets.push(offset);
            let head = memory.get::<Counters>(offset)?;
            if head.is_outside.load(Relaxed) == 0 {
                let counts = self.gains(memory, offset..offset + array_bytes, memory.get(first)?)?;
                all.push(CounterValues {
                    has_waited: false,
                    phase_key: head.phase_key.load(Relaxed),
                    phases: Vec::new(),
                    counts,
                });
            }
            offset = head.next.load(Acquire);
        }
        all.retain(|values| !values.counts.is_empty());
        Some(all)
    }

    fn gains(
        &mut self,
        memory: &SharedMemory,
        array: std::ops::Range<u64>,
        first: &Counters,
    ) -> Option<Vec<(u32, u64)>> {
        let (most, mut values) = (memory.most_by_all_threads(), Vec::new());
        for part in memory.written_parts(array.start + u64::from(FIRST_COUNTER)..array.end) {
            let counters = memory.slice::<AtomicU64>(part.start, (part.end - part.start) / 8)?;
            let places = ((part.start - array.start) as u32..).step_by(8);
            values.extend(
                places.zip(counters.iter().map(|it| it.load(Relaxed))).filter(|&(_, value)| value != 0),
            );
        }
        // A function that is still on the stack has not been given its latest instructions.
        let pending = memory
            .get::<Counters>(array.start)?
            .pending
            .iter()
            .map(|it| it.load(Relaxed))
            .fold(0, u64::wrapping_add);
        for total in
            first.open.iter().map(|it| it.load(Relaxed)).take_while(|&total| total != 0 && pending != 0)
        {
            match values.binary_search_by_key(&total, |&(place, _)| place) {
                Ok(at) => values[at].1 = values[at].1.saturating_add(pending),
                Err(at) => values.insert(at, (total, pending)),
            }
        }
        values.iter().all(|&(_, value)| value <= most).then_some(())?;
        values.retain_mut(|(place, value)| {
            let taken = self.taken.entry(array.start + u64::from(*place)).or_default();
            // A total that is read while the runtime moves it may seem to shrink.
            (*value, *taken) = (value.saturating_sub(*taken), (*value).max(*taken));
            *value != 0
        });
        Some(values)
    }

    pub fn free(self, memory: &SharedMemory, array_bytes: u64) {
        self.offsets
            .into_iter()
            .for_each(|offset| memory.free_sparse(&memory.header().free_counters, offset, array_bytes));
    }
}
