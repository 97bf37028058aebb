//! What a log, or a part of one, adds up to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tallyprof_profile::{
    CounterKind, CounterStats, Fact, MarkSource, Occurrence, PhaseStats, RunBuilder, Statistic,
};
use tallyprof_stats::Merge;

/// Real logs have some hundreds of each, at the finest level of detail.
const MOST_NAMES: usize = 4096;
const LONGEST_NAME: usize = 1000;
const PAUSE: &str = "pause";

/// Something that a log lacks, or that was left out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogFlaw {
    UnfinishedPause,
    ClockErrorInPause,
    ClockErrorInOperation,
    Cut,
    Damaged,
    Gap,
    Repeat,
    NoPauses,
    TooManyNames,
}

impl LogFlaw {
    fn warning(self) -> &'static str {
        match self {
            LogFlaw::UnfinishedPause => {
                "a pause began but has no end in the GC log, as when the JVM is killed or still running; \
                 it is left out, and --view recorder counts it"
            }
            LogFlaw::ClockErrorInPause => {
                "the JVM reported a clock error in a pause, which is left out; --view recorder counts it"
            }
            LogFlaw::ClockErrorInOperation => {
                "the JVM reported a clock error in a GC operation, whose time is left out"
            }
            LogFlaw::Cut => {
                "the GC log is cut short, as when the JVM is killed or still running; all that was finished is counted"
            }
            LogFlaw::Damaged => {
                "a record of the GC log is damaged, perhaps by other output, and is left out; \
                 have the JVM write the log to a file of its own"
            }
            LogFlaw::Gap => {
                "collections are missing between two rotated files of the GC log; give all of the JVM's files, \
                 and keep other JVMs' files in other folders"
            }
            LogFlaw::Repeat => {
                "a rotated file of the GC log is there twice, and is counted once; remove the copy"
            }
            LogFlaw::NoPauses => "the GC log has collections but none of their pauses; log with -Xlog:gc*",
            LogFlaw::TooManyNames => {
                "the GC log has more than 4096 names of phases or tags, or one of over 1000 bytes, and those are left out"
            }
        }
    }
}

#[derive(Default)]
pub struct LogStats {
    /// Lines or elements.
    pub records: u64,
    pub records_used: u64,
    pub collector: Option<String>,
    flaws: BTreeMap<LogFlaw, u64>,
    /// Apart from the other phases, so that those cannot crowd it out.
    pauses: PhaseStats,
    phases: FxHashMap<String, PhaseStats>,
    tags: FxHashMap<String, CounterStats>,
    counters: BTreeMap<&'static str, CounterStats>,
}

/// `None` past the limits.
fn row<'r, V: Default>(rows: &'r mut FxHashMap<String, V>, name: &str) -> Option<&'r mut V> {
    if !rows.contains_key(name) && rows.len() < MOST_NAMES && name.len() <= LONGEST_NAME {
        rows.insert(name.to_owned(), V::default());
    }
    rows.get_mut(name)
}

pub fn lasting(ns: u64) -> Occurrence {
    Occurrence { span_ns: Some(ns), ..Occurrence::default() }
}

impl LogStats {
    pub fn flaw(&mut self, flaw: LogFlaw) {
        *self.flaws.entry(flaw).or_default() += 1;
    }

    pub fn has_pauses(&self) -> bool {
        self.pauses.occurrences() > 0
    }

    /// `cause` is a tag's name and text.
    pub fn pause(&mut self, kind: &str, cause: Option<(&str, &str)>, ns: u64) {
        self.pauses.record(&lasting(ns));
        let name = [PAUSE, kind].join("/");
        self.phase(&name, &lasting(ns));
        if let Some((tag, text)) = cause {
            self.tag(&[&name, "/", tag, "=", text].concat(), Some(ns));
        }
    }

    pub fn phase(&mut self, name: &str, occurrence: &Occurrence) {
        match row(&mut self.phases, name).filter(|_| name != PAUSE) {
            Some(stats) => stats.record(occurrence),
            None => self.flaw(LogFlaw::TooManyNames),
        }
    }

    /// `span_ns` is the duration of what it describes.
    pub fn tag(&mut self, name: &str, span_ns: Option<u64>) {
        let Some(stats) = row(&mut self.tags, name) else { return self.flaw(LogFlaw::TooManyNames) };
        stats.values.record(1);
        stats.cycle_ns.extend(span_ns);
    }

    /// `None` only says that the log would show it.
    pub fn count(&mut self, name: &'static str, per_cycle: Option<u64>) {
        let stats = self.counters.entry(name).or_default();
        stats.values.record(per_cycle.unwrap_or(0));
        stats.per_cycle.extend(per_cycle);
    }

    pub fn absorb(&mut self, other: LogStats) {
        self.records += other.records;
        self.records_used += other.records_used;
        self.collector = self.collector.take().or(other.collector);
        other.flaws.into_iter().for_each(|(flaw, count)| *self.flaws.entry(flaw).or_default() += count);
        self.pauses.merge(&other.pauses);
        other.phases.into_iter().for_each(|(name, stats)| self.phases.entry(name).or_default().merge(&stats));
        other.tags.into_iter().for_each(|(name, stats)| self.tags.entry(name).or_default().merge(&stats));
        Merge::merge(&mut self.counters, &other.counters);
    }

    pub fn add_to(&self, run: &mut RunBuilder, source: MarkSource) {
        let of = |name: &str| Some(source).filter(|&it| it != MarkSource::HotSpot || name.starts_with(PAUSE));
        if !self.flaws.contains_key(&LogFlaw::NoPauses) {
            run.watched_by(source);
        }
        run.phase(PAUSE, &self.pauses, Some(source));
        self.phases.iter().for_each(|(name, stats)| run.phase(name, stats, of(name)));
        self.tags.iter().for_each(|(name, stats)| run.counter(name, CounterKind::Tag, stats, of(name)));
        self.counters
            .iter()
            .for_each(|(name, stats)| run.counter(name, CounterKind::Counter, stats, of(name)));
        self.collector.iter().for_each(|name| run.fact(Fact::Label, &format!("collector={name}")));
        run.account(Statistic::LogRecordsUsed, self.records_used);
        run.account(Statistic::LogRecordsSkipped, self.records.saturating_sub(self.records_used));
        let count = |flaw| self.flaws.get(&flaw).copied().unwrap_or(0);
        run.account(Statistic::UnfinishedPauses, count(LogFlaw::UnfinishedPause));
        run.account(Statistic::ClockErrorPauses, count(LogFlaw::ClockErrorInPause));
        self.flaws.keys().for_each(|flaw| run.fact(Fact::Warning, flaw.warning()));
    }
}
