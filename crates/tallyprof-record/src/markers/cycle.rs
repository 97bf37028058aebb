//! One occurrence of a cycle. It is added up once it has ended and the last worker has left it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tallyprof_profile::{CounterKind, Occurrence, WorkerSpans};
use tallyprof_stats::{Merge, Summary};

use super::rows::{RowId, Rows, Within};

/// Numbers a thread within its run.
pub type Worker = u64;
/// Held by its coordinator, by each visit that began in it, and by the cycles inside it.
pub type SharedCycle = Rc<RefCell<Cycle>>;

/// A time on the recording's clock, which stands still during a pause.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Moment {
    pub ns: u64,
    /// On the clock that does not.
    pub real_ns: u64,
    /// Numbers the pause that it lies in.
    pub pause: Option<u32>,
}

impl Moment {
    /// `None` if the recording was paused throughout.
    #[inline]
    pub fn since(self, start: Moment) -> Option<u64> {
        (self.pause.is_none() || self.pause != start.pause).then(|| self.ns.saturating_sub(start.ns))
    }
}

/// One worker's finished visits to a phase.
#[derive(Clone, Copy)]
struct BusyTime {
    first_ns: u64,
    last_ns: u64,
    busy_ns: u64,
}

#[derive(Default)]
struct WorkerTimes {
    in_any_phase: Option<BusyTime>,
    by_phase: FxHashMap<RowId, BusyTime>,
}

/// A worker's busy time when a visit began, in that phase and in any. The visit's end adds to this,
/// and not to the latest figure, so that the visits inside it do not count twice.
#[derive(Clone, Copy, Default)]
pub struct BusyBefore([u64; 2]);

pub struct Cycle {
    pub row: Option<RowId>,
    pub outer: Option<SharedCycle>,
    start: Moment,
    /// `None` while it lasts, and if it never ended.
    pub end: Option<Moment>,
    workers: FxHashMap<Worker, WorkerTimes>,
    /// Held until the end, so that a period gets a cycle with all that was counted in it, or neither.
    counters: FxHashMap<RowId, Summary>,
}

fn extended(time: Option<BusyTime>, first_ns: u64, last_ns: u64, busy_ns: u64) -> BusyTime {
    let Some(earlier) = time else { return BusyTime { first_ns, last_ns, busy_ns } };
    BusyTime { first_ns: earlier.first_ns.min(first_ns), last_ns: earlier.last_ns.max(last_ns), busy_ns }
}

impl Cycle {
    pub fn begin(row: Option<RowId>, outer: Option<SharedCycle>, start: Moment) -> SharedCycle {
        let (workers, counters) = Default::default();
        Rc::new(RefCell::new(Cycle { row, outer, start, end: None, workers, counters }))
    }

    pub fn within(cycle: Option<&SharedCycle>) -> Within {
        cycle.map_or(Within::NoCycle, |cycle| cycle.borrow().row.map_or(Within::LeftOut, Within::Cycle))
    }

    pub fn busy_before(&self, worker: Worker, phase: RowId) -> BusyBefore {
        let Some(times) = self.workers.get(&worker) else { return BusyBefore::default() };
        let busy = [times.by_phase.get(&phase), times.in_any_phase.as_ref()];
        BusyBefore(busy.map(|time| time.map_or(0, |it| it.busy_ns)))
    }

    pub fn add_visit(&mut self, worker: Worker, phase: RowId, before: BusyBefore, start_ns: u64, ns: u64) {
        let times = self.workers.entry(worker).or_default();
        let after = |earlier, before: u64, ns: u64| {
            extended(earlier, start_ns, start_ns + ns, before.saturating_add(ns))
        };
        let first = BusyTime { first_ns: start_ns, last_ns: start_ns, busy_ns: 0 };
        let in_phase = times.by_phase.entry(phase).or_insert(first);
        *in_phase = after(Some(*in_phase), before.0[0], ns);
        // A visit may outlast its cycle, whose own row must stay within its span.
        let ns = self.end.map_or(ns, |end| ns.min(end.ns.saturating_sub(start_ns)));
        times.in_any_phase = Some(after(times.in_any_phase, before.0[1], ns));
    }

    pub fn add_value(&mut self, counter: RowId, value: u64) {
        self.counters.entry(counter).or_default().record(value);
    }

    /// Forgets what happened in it and in the cycles around it, as if they began now.
    pub fn restart(&mut self, now: Moment) {
        // One that is over is only kept by a straggler, and must not count.
        (self.start, self.end) = (now, None);
        self.workers.clear();
        self.counters.clear();
        self.outer.iter().for_each(|outer| outer.borrow_mut().restart(now));
    }

    /// Lets go of a cycle. The last to do so adds it to the rows.
    pub fn release(cycle: SharedCycle, rows: &mut Rows) {
        let mut next = Some(cycle);
        while let Some(cycle) = next.take().and_then(Rc::into_inner).map(RefCell::into_inner) {
            cycle.add_to(rows);
            cycle.outer.iter().for_each(|outer| outer.borrow_mut().add_inner(&cycle));
            next = cycle.outer;
        }
    }

    /// Work in a cycle is work in the one around it.
    fn add_inner(&mut self, inner: &Cycle) {
        for (&worker, times) in &inner.workers {
            let Some(BusyTime { first_ns, last_ns, busy_ns }) = times.in_any_phase else { continue };
            let ours = &mut self.workers.entry(worker).or_default().in_any_phase;
            let mut time =
                extended(*ours, first_ns, last_ns, ours.map_or(0, |it| it.busy_ns).saturating_add(busy_ns));
            time.busy_ns = time.busy_ns.min(time.last_ns - time.first_ns);
            *ours = Some(time);
        }
    }

    fn add_to(&self, rows: &mut Rows) {
        let spans_of = |it: &BusyTime| WorkerSpans::of_one(it.first_ns..it.last_ns, it.busy_ns);
        let (mut whole, mut by_row) = (WorkerSpans::default(), FxHashMap::<RowId, WorkerSpans>::default());
        for times in self.workers.values() {
            times.in_any_phase.iter().for_each(|time| whole.merge(&spans_of(time)));
            for (&row, time) in &times.by_phase {
                by_row.entry(row).or_default().merge(&spans_of(time));
            }
        }
        by_row.iter().for_each(|(&row, spans)| rows.phases[row as usize].shared.record(&spans.occurrence()));
        self.counters.iter().for_each(|(&row, it)| rows.counters[row as usize].stats.values.merge(it));
        let (Some(row), Some(span_ns)) = (self.row, self.end.and_then(|end| end.since(self.start))) else {
            return;
        };
        rows.phases[row as usize].shared.record(&Occurrence { span_ns: Some(span_ns), ..whole.occurrence() });
        for (&counter, values) in &self.counters {
            let counter = &mut rows.counters[counter as usize];
            counter.stats.per_cycle.record(match counter.kind {
                CounterKind::Peak => values.max().unwrap_or(0),
                _ => u64::try_from(values.sum()).unwrap_or(u64::MAX),
            });
            counter.stats.cycle_ns.record(span_ns);
        }
    }
}
