//! The statistics of a run's phases and counters, found by the names in its marks.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tallyprof_profile::{CounterKind, CounterStats, Fact, MarkSource, PhaseStats, RunBuilder};
use tallyprof_stats::{Histogram, Merge, Summary};

use super::occurrences::Occurrences;
use super::problems::{DEEPEST_CYCLE, MOST_ROWS, Problem, Problems};
use crate::ids::Tid;
use crate::runtime::message::until_nul;

const RECENT_DURATIONS: usize = 32;

pub type RowId = u32;

/// Where a mark lies.
#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    NoCycle,
    Cycle(RowId),
    /// A cycle that got no row, so nothing in it gets one.
    LeftOut,
}

pub fn text(words: &[u64]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    String::from_utf8_lossy(until_nul(&bytes)).into_owned()
}

/// The occurrences of one worker each. Short phases take few different times, and those are counted
/// in a small table first, since searching the histogram would cost more than the phase.
#[derive(Default)]
pub struct Visits {
    durations: Summary,
    histogram: Histogram,
    recent: [(u64, u64); RECENT_DURATIONS],
}

impl Visits {
    #[inline]
    pub fn record(&mut self, ns: u64) {
        self.durations.record(ns);
        let (known, copies) = &mut self.recent[(ns % (RECENT_DURATIONS as u64 - 1)) as usize];
        if *known != ns {
            self.histogram.record_many(std::mem::replace(known, ns), std::mem::take(copies));
        }
        *copies += 1;
    }

    fn into_stats(mut self) -> PhaseStats {
        self.recent.into_iter().for_each(|(ns, copies)| self.histogram.record_many(ns, copies));
        PhaseStats::of_visits(self.durations, self.histogram)
    }
}

pub struct PhaseRow {
    pub name: Arc<str>,
    /// The last part of the name, as marks hold it.
    pub words: Box<[u64]>,
    pub visits: Visits,
    pub shared: PhaseStats,
    depth: u32,
}

#[derive(Clone, Debug)]
pub struct CounterRow {
    name: String,
    pub kind: CounterKind,
    pub stats: CounterStats,
}

/// Rows by the words of their names, for each cycle. The first table is for marks outside any.
#[derive(Default)]
struct Index {
    by_cycle: Vec<FxHashMap<Box<[u64]>, RowId>>,
    rows: usize,
}

impl Index {
    #[inline]
    fn table(&mut self, within: Within) -> Option<&mut FxHashMap<Box<[u64]>, RowId>> {
        let position = match within {
            Within::NoCycle => 0,
            Within::Cycle(row) => row as usize + 1,
            Within::LeftOut => return None,
        };
        if position >= self.by_cycle.len() {
            self.by_cycle.resize_with(position + 1, Default::default);
        }
        self.by_cycle.get_mut(position)
    }

    fn add(&mut self, within: Within, key: &[u64], row: usize) -> Option<RowId> {
        (self.rows < MOST_ROWS).then_some(())?;
        self.table(within)?.insert(key.into(), row as RowId);
        self.rows += 1;
        Some(row as RowId)
    }
}

#[derive(Default)]
pub struct Rows {
    pub phases: Vec<PhaseRow>,
    pub counters: Vec<CounterRow>,
    pub problems: Problems,
    /// `None` without a timeline.
    pub occurrences: Option<Occurrences>,
    phase_index: Index,
    /// By kind, so that a tag with endless values cannot crowd out the counters.
    counter_indexes: [Index; 4],
}

impl Rows {
    /// The row of a phase or a cycle. `None` if it is left out.
    #[inline]
    pub fn phase(&mut self, within: Within, name: &[u64]) -> Option<RowId> {
        self.phase_index.table(within)?.get(name).copied().or_else(|| self.add_phase(within, name))
    }

    #[cold]
    fn add_phase(&mut self, within: Within, words: &[u64]) -> Option<RowId> {
        let depth = self.cycle(within).map_or(0, |cycle| cycle.depth + 1);
        self.check_name(words)?;
        let row = (depth <= DEEPEST_CYCLE).then(|| self.phase_index.add(within, words, self.phases.len()));
        let row = self.or_too_many(row.flatten(), || text(words))?;
        let name = self.path(within, text(words)).into();
        let (visits, shared) = Default::default();
        self.phases.push(PhaseRow { name, words: words.into(), visits, shared, depth });
        Some(row)
    }

    /// `key` is the name and then a tag's text, which starts at `text_at`.
    pub fn counter(
        &mut self,
        within: Within,
        kind: CounterKind,
        key: &[u64],
        text_at: usize,
    ) -> Option<RowId> {
        let (name, value) = key.split_at(text_at);
        // A name may fill its last word, so only its length tells it from the text.
        let with_length = (kind == CounterKind::Tag).then(|| [key, &[text_at as u64]].concat());
        let key = with_length.as_deref().unwrap_or(key);
        if let Some(&row) = self.counter_indexes[kind as usize].table(within)?.get(key) {
            return Some(row);
        }
        self.check_name(name)?;
        let name =
            || if kind == CounterKind::Tag { format!("{}={}", text(name), text(value)) } else { text(name) };
        let row = self.counter_indexes[kind as usize].add(within, key, self.counters.len());
        let row = self.or_too_many(row, name)?;
        let mut stats = CounterStats::default();
        stats.cycles.extend(self.cycle(within).map(|cycle| cycle.name.to_string()));
        self.counters.push(CounterRow { name: self.path(within, name()), kind, stats });
        Some(row)
    }

    fn check_name(&mut self, name: &[u64]) -> Option<()> {
        if name.is_empty() {
            self.problems.note(Problem::Nameless, String::new);
        }
        name.first().map(drop)
    }

    fn or_too_many(&mut self, row: Option<RowId>, name: impl FnOnce() -> String) -> Option<RowId> {
        if row.is_none() {
            self.problems.note(Problem::TooManyNames, name);
        }
        row
    }

    fn cycle(&self, within: Within) -> Option<&PhaseRow> {
        if let Within::Cycle(row) = within { self.phases.get(row as usize) } else { None }
    }

    fn path(&self, within: Within, name: String) -> String {
        self.cycle(within).map(|cycle| format!("{}/{name}", cycle.name)).unwrap_or(name)
    }

    /// A begin or end that got no row has had its warning already.
    pub fn note_problem(&mut self, problem: Problem, row: Option<RowId>) {
        if let Some(row) = row {
            self.problems.note(problem, || self.phases[row as usize].name.to_string());
        }
    }

    #[inline]
    pub fn note_occurrence(&mut self, tid: Tid, row: Option<RowId>, times: Range<u64>) {
        if let Some((occurrences, row)) = self.occurrences.as_mut().zip(row) {
            occurrences.add(tid, row, times);
        }
    }

    /// The rows stay, since open phases refer to them. One that stays empty is not reported.
    pub fn reset(&mut self) {
        self.occurrences.iter_mut().for_each(|it| *it = Occurrences::default());
        self.phases.iter_mut().for_each(|row| (row.visits, row.shared) = Default::default());
        for CounterRow { stats, .. } in &mut self.counters {
            let cycles = std::mem::take(stats).cycles;
            stats.cycles = cycles;
        }
    }

    pub fn take_results(&mut self) -> MarkerResults {
        let whole = |row: &mut PhaseRow| {
            let mut stats = std::mem::take(&mut row.shared);
            stats.merge(&std::mem::take(&mut row.visits).into_stats());
            (Arc::clone(&row.name), stats)
        };
        let phases = self.phases.iter_mut().map(whole).collect();
        let warnings = std::mem::take(&mut self.problems).warnings();
        let occurrences = self.occurrences.as_mut().map(std::mem::take).unwrap_or_default();
        let results = MarkerResults { phases, counters: self.counters.clone(), occurrences, warnings };
        self.reset();
        results
    }
}

/// What the markers of a run came to.
#[derive(Clone, Debug, Default)]
pub struct MarkerResults {
    phases: Vec<(Arc<str>, PhaseStats)>,
    counters: Vec<CounterRow>,
    occurrences: Occurrences,
    warnings: Vec<String>,
}

impl MarkerResults {
    pub fn add_to(&self, run: &mut RunBuilder) {
        let source = Some(MarkSource::Markers);
        run.watched_by(MarkSource::Markers);
        self.phases.iter().for_each(|(name, stats)| run.phase(name, stats, source));
        self.counters.iter().for_each(|row| run.counter(&row.name, row.kind, &row.stats, source));
        for (tid, row, times) in &self.occurrences.all {
            run.place_phase(*tid, &self.phases[*row as usize].0, times.clone());
        }
        self.warnings.iter().for_each(|text| run.fact(Fact::Warning, text));
    }
}
