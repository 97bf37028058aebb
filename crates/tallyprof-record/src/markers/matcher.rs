//! Follows marks in order of time: pairs begins with ends, and puts each in its cycle.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tallyprof_profile::CounterKind;

use super::cycle::{BusyBefore, Cycle, Moment, SharedCycle, Worker};
use super::problems::{DEEPEST_PHASE, Problem};
use super::rows::{self, RowId, Rows};
use super::{Control, ThreadKey};
use crate::ids::{ProcessNumber, Tid};
use crate::mark_layout::{self as layout, Head};

struct Visit {
    row: Option<RowId>,
    /// Of the name, if there is no row to hold that.
    hash: Option<u64>,
    start: Moment,
    cycle: Option<(SharedCycle, BusyBefore)>,
}

pub struct MarkedThread {
    process: ProcessNumber,
    tid: Tid,
    worker: Worker,
    /// Outermost first.
    visits: Vec<Visit>,
}

impl MarkedThread {
    pub fn new((process, tid): ThreadKey, worker: Worker) -> MarkedThread {
        MarkedThread { process, tid, worker, visits: Vec::new() }
    }
}

struct OpenCycle {
    coordinator: Worker,
    /// Its ID, and when it began the cycle.
    begun: (Tid, u64),
    name: Box<[u64]>,
    cycle: SharedCycle,
}

#[derive(Default)]
pub struct Matcher {
    pub rows: Rows,
    pub phases_by_key: FxHashMap<u64, Vec<Arc<str>>>,
    /// In order of their begins. A process without any has no entry.
    open_cycles: FxHashMap<ProcessNumber, Vec<OpenCycle>>,
    paused_since_ns: Option<u64>,
    paused_ns: u64,
    pauses: u32,
}

impl Matcher {
    #[inline]
    fn moment(&self, time_ns: u64) -> Moment {
        let ns = self.paused_since_ns.unwrap_or(time_ns).saturating_sub(self.paused_ns);
        Moment { ns, real_ns: time_ns, pause: self.paused_since_ns.map(|_| self.pauses) }
    }

    /// `mark` has the length that its head states.
    #[inline]
    pub fn follow(&mut self, thread: &mut MarkedThread, head: Head, mark: &[u64]) {
        let [name_at, text_at, _] = head.word_offsets();
        let (now, name) = (self.moment(mark[1]), &mark[name_at..]);
        let (kind, value) = match head.kind() {
            layout::PHASE_BEGIN => return self.begin_phase(thread, name, now),
            layout::PHASE_END => return self.end_phase(thread, name, now),
            layout::CYCLE_BEGIN => return self.begin_cycle(thread, name, now),
            layout::CYCLE_END => return self.end_cycle(thread, name, now),
            layout::PHASE_KEY => return self.note_key(thread, name),
            layout::COUNT => (CounterKind::Counter, mark[2]),
            layout::PEAK => (CounterKind::Peak, mark[2]),
            layout::OBSERVE => (CounterKind::Observation, mark[2]),
            layout::TAG => (CounterKind::Tag, 1),
            _ => return self.rows.problems.note(Problem::Unreadable, String::new),
        };
        if now.pause.is_none() {
            self.add_value(thread, kind, name, text_at - name_at, value);
        }
    }

    #[cold]
    fn note_key(&mut self, thread: &MarkedThread, name: &[u64]) {
        if let Some(&key) = name.first().filter(|key| !self.phases_by_key.contains_key(key)) {
            self.phases_by_key.insert(key, self.phases_of(thread));
        }
    }

    /// The thread's own innermost cycle, or else the latest of its process.
    #[inline]
    fn cycle_of(&mut self, thread: &MarkedThread) -> Option<SharedCycle> {
        let open = self.open_cycles.get(&thread.process)?;
        if let Some(own) = open.iter().rfind(|it| it.coordinator == thread.worker) {
            return Some(Rc::clone(&own.cycle));
        }
        let latest = open.last()?;
        if open.iter().any(|it| it.coordinator != latest.coordinator) {
            self.rows.note_problem(Problem::ConcurrentCycles, latest.cycle.borrow().row);
        }
        Some(Rc::clone(&latest.cycle))
    }

    #[inline]
    fn begin_phase(&mut self, thread: &mut MarkedThread, name: &[u64], start: Moment) {
        let cycle = self.cycle_of(thread);
        let row = self.rows.phase(Cycle::within(cycle.as_ref()), name);
        let cycle = cycle.zip(row).map(|(cycle, row)| {
            let before = cycle.borrow().busy_before(thread.worker, row);
            (cycle, before)
        });
        if thread.visits.len() == DEEPEST_PHASE {
            self.make_room(thread);
        }
        let hash = row.is_none().then(|| FxBuildHasher.hash_one(name));
        thread.visits.push(Visit { row, hash, start, cycle });
    }

    /// Keeps only the innermost visit of each phase, since the repeats are what lacks an end.
    #[cold]
    fn make_room(&mut self, thread: &mut MarkedThread) {
        let mut innermost = FxHashMap::default();
        innermost.extend(thread.visits.iter().enumerate().map(|(depth, visit)| (visit.row, depth)));
        for (depth, visit) in std::mem::take(&mut thread.visits).into_iter().enumerate() {
            match innermost[&visit.row] == depth && thread.visits.len() < DEEPEST_PHASE / 2 {
                true => thread.visits.push(visit),
                false => self.abandon(visit, Problem::NeverEnded),
            }
        }
    }

    #[inline]
    fn end_phase(&mut self, thread: &mut MarkedThread, name: &[u64], end: Moment) {
        let is_named = |row: RowId| self.rows.phases[row as usize].words.iter().eq(name);
        let is_begin = |visit: &Visit| {
            visit.row.map_or_else(|| visit.hash == Some(FxBuildHasher.hash_one(name)), is_named)
        };
        let Some(depth) = thread.visits.iter().rposition(is_begin) else {
            return self.rows.problems.note(Problem::NeverBegun, || rows::text(name));
        };
        if depth + 1 < thread.visits.len() {
            thread.visits.drain(depth + 1..).for_each(|visit| self.abandon(visit, Problem::NeverEnded));
        }
        let Some(Visit { row: Some(row), start, cycle, .. }) = thread.visits.pop() else { return };
        self.rows.note_occurrence(thread.tid, Some(row), start.real_ns..end.real_ns);
        match (cycle, end.since(start)) {
            (None, None) => {}
            (None, Some(ns)) => self.rows.phases[row as usize].visits.record(ns),
            (Some((cycle, before)), ns) => {
                ns.into_iter()
                    .for_each(|ns| cycle.borrow_mut().add_visit(thread.worker, row, before, start.ns, ns));
                Cycle::release(cycle, &mut self.rows);
            }
        }
    }

    fn abandon(&mut self, visit: Visit, problem: Problem) {
        self.rows.note_problem(problem, visit.row);
        visit.cycle.into_iter().for_each(|(cycle, _)| Cycle::release(cycle, &mut self.rows));
    }

    fn begin_cycle(&mut self, thread: &MarkedThread, name: &[u64], start: Moment) {
        let is_own = |open: &OpenCycle| open.coordinator == thread.worker;
        if let Some(position) = self.find_cycle(thread, |open| is_own(open) && *open.name == *name) {
            self.close_cycles(thread.process, position, Err(Problem::NeverEnded));
        }
        let open = self.open_cycles.entry(thread.process).or_default();
        let outer = open.iter().rfind(|open| is_own(open)).map(|open| Rc::clone(&open.cycle));
        let row = self.rows.phase(Cycle::within(outer.as_ref()), name);
        if row.is_some() && thread.visits.iter().any(|visit| visit.row == row) {
            self.rows.note_problem(Problem::PhaseAndCycle, row);
        }
        // Inside a cycle that is left out there is nothing to follow, so endless begins take no memory.
        if Cycle::within(outer.as_ref()) != rows::Within::LeftOut {
            let cycle = Cycle::begin(row, outer, start);
            open.push(OpenCycle {
                coordinator: thread.worker,
                begun: (thread.tid, start.real_ns),
                name: name.into(),
                cycle,
            });
        }
    }

    fn end_cycle(&mut self, thread: &MarkedThread, name: &[u64], end: Moment) {
        let own = self.find_cycle(thread, |open| open.coordinator == thread.worker && *open.name == *name);
        match own.or_else(|| self.find_cycle(thread, |open| *open.name == *name)) {
            Some(position) => self.close_cycles(thread.process, position, Ok(end)),
            None if Cycle::within(self.cycle_of(thread).as_ref()) == rows::Within::LeftOut => {}
            None => self.rows.problems.note(Problem::NeverBegun, || rows::text(name)),
        }
    }

    fn find_cycle(&self, thread: &MarkedThread, is_wanted: impl Fn(&OpenCycle) -> bool) -> Option<usize> {
        self.open_cycles.get(&thread.process)?.iter().rposition(is_wanted)
    }

    /// Ends or abandons the cycle at `position`, and abandons those inside it.
    fn close_cycles(&mut self, process: ProcessNumber, position: usize, end: Result<Moment, Problem>) {
        let Some(open) = self.open_cycles.get_mut(&process) else { return };
        let coordinator = open[position].coordinator;
        let mut end = end;
        for OpenCycle { cycle, begun: (tid, start_ns), .. } in
            open.extract_if(position.., |it| it.coordinator == coordinator)
        {
            match end {
                Ok(end) => {
                    cycle.borrow_mut().end = Some(end);
                    self.rows.note_occurrence(tid, cycle.borrow().row, start_ns..end.real_ns);
                }
                Err(problem) => self.rows.note_problem(problem, cycle.borrow().row),
            }
            end = end.and(Err(Problem::NeverEnded));
            Cycle::release(cycle, &mut self.rows);
        }
        if open.is_empty() {
            self.open_cycles.remove(&process);
        }
    }

    fn add_value(
        &mut self,
        thread: &MarkedThread,
        kind: CounterKind,
        key: &[u64],
        text_at: usize,
        value: u64,
    ) {
        let cycle = self.cycle_of(thread);
        let Some(row) = self.rows.counter(Cycle::within(cycle.as_ref()), kind, key, text_at) else { return };
        let stats = &mut self.rows.counters[row as usize].stats;
        match cycle {
            _ if kind == CounterKind::Observation => {
                stats.values.record(value);
                stats.distribution.record(value);
            }
            Some(cycle) => cycle.borrow_mut().add_value(row, value),
            None => stats.values.record(value),
        }
    }

    pub fn end_thread(&mut self, mut thread: MarkedThread, problem: Problem) {
        thread.visits.drain(..).for_each(|visit| self.abandon(visit, problem));
        let mut open = self.open_cycles.get(&thread.process).into_iter().flatten();
        if let Some(position) = open.position(|it| it.coordinator == thread.worker) {
            self.close_cycles(thread.process, position, Err(problem));
        }
    }

    pub fn control<'t>(
        &mut self,
        control: Control,
        time_ns: u64,
        threads: impl Iterator<Item = &'t mut MarkedThread>,
    ) {
        match (control, self.paused_since_ns) {
            (Control::Pause, None) => {
                (self.paused_since_ns, self.pauses) = (Some(time_ns), self.pauses.wrapping_add(1))
            }
            (Control::Resume, Some(since_ns)) => {
                self.paused_ns += time_ns.saturating_sub(since_ns);
                self.paused_since_ns = None;
            }
            (Control::Reset, _) => self.reset(self.moment(time_ns), threads),
            _ => {}
        }
    }

    fn reset<'t>(&mut self, now: Moment, threads: impl Iterator<Item = &'t mut MarkedThread>) {
        self.rows.reset();
        self.open_cycles.values().flatten().for_each(|open| open.cycle.borrow_mut().restart(now));
        for visit in threads.flat_map(|thread| &mut thread.visits) {
            visit.start = now;
            if let Some((cycle, before)) = &mut visit.cycle {
                cycle.borrow_mut().restart(now);
                *before = BusyBefore::default();
            }
        }
    }

    /// The phases that the thread is in, their cycles, and those that it coordinates. Each once.
    pub fn phases_of(&self, thread: &MarkedThread) -> Vec<Arc<str>> {
        let open = self.open_cycles.get(&thread.process).into_iter().flatten();
        let own = open.filter(|open| open.coordinator == thread.worker).map(|open| &open.cycle);
        let cycles = thread.visits.iter().filter_map(|visit| Some(&visit.cycle.as_ref()?.0)).chain(own);
        let outwards = |cycle| {
            std::iter::successors(Some(Rc::clone(cycle)), |it: &SharedCycle| it.borrow().outer.clone())
        };
        let cycles = cycles.flat_map(outwards).filter_map(|cycle| cycle.borrow().row);
        let rows = thread.visits.iter().filter_map(|visit| visit.row).chain(cycles);
        let mut names: Vec<_> = rows.map(|row| Arc::clone(&self.rows.phases[row as usize].name)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}
