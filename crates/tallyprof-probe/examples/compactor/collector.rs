//! Marks in parallel, and then slides each region's live objects to its start.
//!
//! Every word of a live object has a mark bit. So an object's new address is its region's start plus the
//! bits before it, and references can be fixed after the move, with nothing stored in the objects.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Scope;

use tallyprof_probe as probe;

use crate::crew::{Crew, Phase};
use crate::heap::{Heap, NULL, REGION_WORDS, REGIONS, WORD_BYTES, atomics};
use crate::stats::{History, WorkerStats};

/// The words that one word of marks covers.
const BLOCK: usize = usize::BITS as usize;
const BLOCKS: usize = REGIONS * REGION_WORDS / BLOCK;
const ROOTS_PER_TASK: usize = 64;

#[derive(Clone, Copy)]
pub enum Reason {
    Allocation,
    Fragmented,
    Forced,
}

impl Reason {
    fn text(self) -> &'static str {
        match self {
            Reason::Allocation => "compact to meet allocation",
            Reason::Fragmented => "heap fragmented",
            Reason::Forced => "forced gc with compaction",
        }
    }
}

pub struct Collector<'h> {
    heap: &'h Heap,
    crew: Crew<Collection<'h>>,
    /// No object may move, as while native code holds an address.
    pub is_pinned: bool,
    pub history: History,
}

/// What the workers of one collection share.
struct Collection<'h> {
    heap: &'h Heap,
    marks: Vec<AtomicUsize>,
    /// Where the first live word of each block goes.
    destinations: Vec<AtomicUsize>,
}

impl<'h> Collector<'h> {
    pub fn new(scope: &'h Scope<'h, '_>, heap: &'h Heap, workers: usize) -> Self {
        Collector { heap, crew: Crew::new(scope, workers), is_pinned: false, history: History::default() }
    }

    /// Without a reason it compacts only if most of the heap is garbage. Returns whether it compacted.
    pub fn collect(&mut self, reason: Option<Reason>) -> bool {
        let (heap, [marks, destinations]) = (self.heap, [(); 2].map(|()| atomics((0..BLOCKS).map(|_| 0))));
        let collection = Arc::new(Collection { heap, marks, destinations });
        let root_tasks = heap.roots.len().div_ceil(ROOTS_PER_TASK);
        probe::peak("heap_bytes", heap.used_words() as u64 * WORD_BYTES);
        {
            let _cycle = probe::cycle("mark");
            self.crew.run(&collection, [Phase::new("trace", root_tasks, Collection::trace)]);
        }
        let live_words: usize =
            collection.marks.iter().map(|bits| bits.load(Relaxed).count_ones() as usize).sum();
        probe::observe("live_bytes", live_words as u64 * WORD_BYTES);
        let is_fragmented = heap.used_words() - live_words > REGIONS * REGION_WORDS / 2;
        let Some(reason) = reason.or(is_fragmented.then_some(Reason::Fragmented)) else { return false };
        if self.is_pinned {
            self.tag("prevented", "active critical regions");
            return false;
        }
        let _cycle = probe::cycle("compact");
        self.tag("reason", reason.text());
        let phases = [
            Phase::new("setup", REGIONS, Collection::set_up),
            Phase::new("move", REGIONS, Collection::move_region),
            Phase::new("fixup", REGIONS, Collection::fix_up_region),
            Phase::new("root fixup", root_tasks, Collection::fix_up_roots),
        ];
        self.history.add(&self.crew.run(&collection, phases));
        heap.next_region.store(0, Relaxed);
        true
    }

    fn tag(&mut self, name: &str, text: &str) {
        probe::tag(name, text);
        self.history.counters.entry(format!("{name}={text}")).or_default().add(1);
    }
}

impl Collection<'_> {
    fn roots(&self, task: usize) -> &[AtomicUsize] {
        self.heap.roots.chunks(ROOTS_PER_TASK).nth(task).unwrap_or_default()
    }

    /// Returns whether this worker was the first to mark it.
    fn mark(&self, word: usize) -> bool {
        let bit = 1 << (word % BLOCK);
        self.marks[word / BLOCK].fetch_or(bit, Relaxed) & bit == 0
    }

    fn is_marked(&self, word: usize) -> bool {
        self.marks[word / BLOCK].load(Relaxed) >> (word % BLOCK) & 1 == 1
    }

    fn new_address(&self, object: usize) -> usize {
        let before = self.marks[object / BLOCK].load(Relaxed) & ((1 << (object % BLOCK)) - 1);
        self.destinations[object / BLOCK].load(Relaxed) + before.count_ones() as usize
    }

    fn trace(&self, task: usize, _: &mut WorkerStats) {
        let mut pending: Vec<_> = self.roots(task).iter().map(|root| root.load(Relaxed)).collect();
        while let Some(object) = pending.pop() {
            if object != NULL && self.mark(object) {
                self.heap.extent(object).for_each(|word| _ = self.mark(word));
                pending.extend(self.heap.references(object).map(|field| self.heap.get(field)));
            }
        }
    }

    fn set_up(&self, region: usize, _: &mut WorkerStats) {
        let (used, mut next) = (self.heap.used(region), region * REGION_WORDS);
        for block in used.start / BLOCK..used.end.div_ceil(BLOCK) {
            self.destinations[block].store(next, Relaxed);
            next += self.marks[block].load(Relaxed).count_ones() as usize;
        }
    }

    fn move_region(&self, region: usize, stats: &mut WorkerStats) {
        let (mut top, mut objects, mut bytes) = (region * REGION_WORDS, 0, 0);
        for extent in self.heap.objects(region).filter(|extent| self.is_marked(extent.start)) {
            if extent.start != top {
                extent.clone().zip(top..).for_each(|(from, to)| self.heap.set(to, self.heap.get(from)));
                objects += 1;
                bytes += extent.len() as u64 * WORD_BYTES;
            }
            top += extent.len();
        }
        self.heap.tops[region].store(top, Relaxed);
        // Once a region and not once an object, since a marker reads the clock.
        probe::count("moved_objects", objects);
        probe::count("moved_bytes", bytes);
        stats.moved_objects.add(objects);
        stats.moved_bytes.add(bytes);
    }

    fn fix_up_region(&self, region: usize, stats: &mut WorkerStats) {
        let mut objects = 0;
        for extent in self.heap.objects(region) {
            let mut is_changed = false;
            for field in self.heap.references(extent.start).filter(|&field| self.heap.get(field) != NULL) {
                let (old, new) = (self.heap.get(field), self.new_address(self.heap.get(field)));
                self.heap.set(field, new);
                is_changed |= new != old;
            }
            objects += u64::from(is_changed);
        }
        probe::count("fixed_up_objects", objects);
        stats.fixed_up_objects.add(objects);
    }

    fn fix_up_roots(&self, task: usize, _: &mut WorkerStats) {
        for root in self.roots(task).iter().filter(|root| root.load(Relaxed) != NULL) {
            root.store(self.new_address(root.load(Relaxed)), Relaxed);
        }
    }
}
