//! A parallel mark-and-compact collector, and a program that gives it garbage.
//!
//! It is measured in two ways, of which a real collector needs only one:
//!
//! - by markers, which cost next to nothing until it runs under `tallyprof record`;
//! - by statistics that each worker keeps and that are merged afterwards, with no profiler at all.
//!
//! Its arguments are the number of workers, and of objects to allocate.

mod collector;
mod crew;
mod heap;
mod stats;

use std::process::ExitCode;

use tallyprof_probe as probe;

use crate::collector::{Collector, Reason};
use crate::heap::{Heap, NULL};

const ROOTS: usize = 2000;
const STEPS_BETWEEN_CHECKS: u64 = 40_000;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let (workers, objects) = match numbers.as_deref() {
        Ok([]) => (4, 2_000_000),
        Ok(&[workers @ 1..=256]) => (workers, 2_000_000),
        Ok(&[workers @ 1..=256, objects]) => (workers, objects),
        _ => {
            eprintln!("usage: compactor [WORKERS [OBJECTS]], with 1 to 256 workers");
            return ExitCode::from(2);
        }
    };
    let heap = Heap::new(ROOTS);
    std::thread::scope(|scope| {
        let mut collector = Collector::new(scope, &heap, workers as usize);
        mutate(&heap, &mut collector, objects);
        print!("{}", collector.history);
    });
    ExitCode::SUCCESS
}

/// Allocates objects that refer to older ones, and lets go of others.
fn mutate(heap: &Heap, collector: &mut Collector<'_>, objects: u64) {
    let mut random = fastrand::Rng::with_seed(1);
    for step in 1..=objects {
        let (references, data) = (random.usize(..3), random.usize(1..24));
        let object = heap.allocate(references, data, step).unwrap_or_else(|| {
            collect(heap, collector, Some(Reason::Allocation));
            heap.allocate(references, data, step).expect("the live objects fit the heap")
        });
        // Fewer than one reference an object, so that old objects die out.
        for field in heap.references(object) {
            heap.set(field, if random.f32() < 0.9 { heap.root(random.usize(..ROOTS)) } else { NULL });
        }
        heap.set_root(random.usize(..ROOTS), object);
        if step % STEPS_BETWEEN_CHECKS == 0 {
            collector.is_pinned = random.u8(..5) == 0;
            collect(heap, collector, (random.u8(..8) == 0).then_some(Reason::Forced));
            collector.is_pinned = false;
        }
    }
}

fn collect(heap: &Heap, collector: &mut Collector<'_>, reason: Option<Reason>) {
    let before = {
        let _phase = probe::phase("check");
        heap.fingerprint()
    };
    if collector.collect(reason) {
        let _phase = probe::phase("check");
        assert_eq!(heap.check_compacted(before), Ok(()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_finds_garbage_lost_data_and_stale_references() {
        let heap = Heap::new(ROOTS);
        let [_, leaf, holder] = [0, 0, 1].map(|references| heap.allocate(references, 2, 7).unwrap());
        heap.set(heap.references(holder).start, leaf);
        heap.set_root(0, holder);
        let before = heap.fingerprint();
        assert!(heap.check_compacted(before).is_err());

        assert!(std::thread::scope(|scope| Collector::new(scope, &heap, 2).collect(Some(Reason::Forced))));
        assert_eq!(heap.check_compacted(before), Ok(()));
        let field = heap.references(heap.root(0)).start;
        for (place, wrong) in [(field, leaf), (field + 1, 0)] {
            let right = heap.get(place);
            heap.set(place, wrong);
            assert!(heap.check_compacted(before).is_err());
            heap.set(place, right);
        }
    }
}
