//! The self time and the calls of each function, and what a simulator counted for it.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use tallyprof_profile::{Figures, Function, Placeholder, Work};
use tallyprof_stats::Summary;

use super::Kind;
use super::matching::{self, Match};
use crate::diff::figure::{Figure, LEAST_SHARE, Method, Series, Side, Subject};
use crate::naming::Naming;
use crate::precision::sampling_period_ns;

pub(super) const KIND: Kind = Kind {
    name: "function",
    noun: "function",
    heading: |metric| match metric {
        "calls" => "Calls",
        "fetches" => "Fetches",
        "reads" => "Reads",
        "writes" => "Writes",
        "self_cycles" => "Self cycles",
        _ => "Self time",
    },
    figures,
    times_are_parts: true,
    weight_of_times: 6.0,
    is_ranked: true,
    kept_runs: 100,
};

/// By chance, this many samples all fall on one side about one time in 2,000.
const TELLING_SAMPLES: f64 = 12.0;
const COMPARED_WORK: [Work; 4] = [Work::Fetches, Work::Reads, Work::Writes, Work::SelfCycles];

fn figures(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let readers = [Reader::new(sides[0], sides[1]), Reader::new(sides[1], sides[0])];
    let mut figures = Vec::new();
    for found in matching::matches(sides) {
        let [(old_time, old_calls), (new_time, new_calls)] =
            Side::BOTH.map(|side| readers[side as usize].read(&found, side as usize));
        let Some(subject) = subject(&found, &readers) else { continue };
        let work = COMPARED_WORK.map(|work| {
            (
                work.name(),
                Side::BOTH.map(|side| readers[side as usize].read_work(&found, side as usize, work)),
            )
        });
        for (metric, sides) in
            [("self_ns", [old_time, new_time]), ("calls", [old_calls, new_calls])].into_iter().chain(work)
        {
            if sides.iter().flatten().any(|series| series.summary.sum() > 0) {
                figures.push(Figure { subject: subject.clone(), metric, sides });
            }
        }
    }
    figures
}

/// By its new name if it has one. `None` for the profiler's own time, and for what it missed, which say
/// more of it than of the program.
fn subject<'a>(found: &Match<'a>, readers: &[Reader<'a>; 2]) -> Option<Subject<'a>> {
    let ran = |side: Side| found.functions[side as usize].filter(|&function| has_run(function));
    let (side, function) = [Side::New, Side::Old].into_iter().find_map(|side| Some((side, ran(side)?)))?;
    let other = 1 - side as usize;
    let is_missed = ran(Side::BOTH[other]).is_none()
        && readers[other].would_have_seen(found, other, &readers[side as usize]);
    let subject = Subject {
        name: function.name(),
        tag: readers[side as usize].naming.symbol("", function).tag,
        module: function.module(),
        file: function.file(),
        only_in: is_missed.then_some(side),
    };
    let is_the_profilers =
        [Placeholder::Overhead, Placeholder::Unsampled].iter().any(|it| it.name() == function.name());
    (function.module().is_some() || !is_the_profilers).then_some(subject)
}

fn has_run(function: Function<'_>) -> bool {
    let spreads = function.over_runs();
    [spreads.calls, spreads.self_ns, spreads.total_ns, function.work(Work::Fetches)]
        .iter()
        .flatten()
        .any(|summary| summary.sum() > 0)
}

fn self_ns<'a>(functions: impl Iterator<Item = Function<'a>>) -> f64 {
    functions.filter_map(|function| function.over_runs().self_ns?.mean()).sum()
}

fn nameless_builds(figures: &Figures) -> FxHashSet<&str> {
    figures.functions().filter_map(|function| function.only_build()).collect()
}

/// Nameless code matches only that of the same build, and not that build's names.
fn is_foreign(function: &Function<'_>, other_builds: &FxHashSet<&str>) -> bool {
    function.only_build().is_some_and(|build| !other_builds.contains(build))
}

/// The modules in which code that `other` cannot match takes much of the time, or is most of what was called.
pub(in crate::diff) fn stripped_modules<'a>(figures: &'a Figures, other: &Figures) -> BTreeSet<&'a str> {
    let (builds, least_ns) = (nameless_builds(other), LEAST_SHARE * self_ns(figures.functions()));
    let foreign = || figures.functions().filter(|function| is_foreign(function, &builds));
    let was_called = |function: &Function<'_>| {
        [function.over_runs().calls, function.work(Work::Fetches)].iter().flatten().any(|it| it.sum() > 0)
    };
    let mut modules: BTreeSet<_> = foreign().filter_map(|function| function.module()).collect();
    modules.retain(|&module| {
        let is_inside = |function: &Function<'_>| function.module() == Some(module);
        let called = figures.functions().filter(is_inside).filter(was_called).count();
        let ns = self_ns(foreign().filter(is_inside));
        (ns > 0.0 && ns >= least_ns) || 2 * foreign().filter(is_inside).filter(was_called).count() > called
    });
    modules
}

/// Reads one side's figures of a function, which that side may never have seen.
struct Reader<'a> {
    figures: &'a Figures,
    naming: Naming<'a>,
    period_ns: f64,
    sampling: Method,
    /// The modules in which a function that was not seen may be among the nameless code.
    stripped: BTreeSet<&'a str>,
    nameless_builds: FxHashSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn new(figures: &'a Figures, other: &Figures) -> Self {
        let period_ns = sampling_period_ns(figures).unwrap_or(0.0);
        let (stripped, nameless_builds) = (stripped_modules(figures, other), nameless_builds(figures));
        let sampling = Method::Sampled { period_ns, whole_ns: self_ns(figures.functions()) };
        Reader { figures, naming: Naming::new(figures), period_ns, sampling, stripped, nameless_builds }
    }

    /// Its self time and its calls.
    fn read(&self, found: &Match<'_>, side: usize) -> (Option<Series>, Option<Series>) {
        let runs = self.figures.runs();
        if let Some(function) = found.functions[side] {
            let (spreads, each) = (function.over_runs(), function.each_run());
            return (
                spreads.self_ns.map(|summary| Series::new(summary, &each.self_ns, runs, self.sampling)),
                spreads.calls.map(|summary| Series::new(summary, &each.calls, runs, Method::Counted)),
            );
        }
        let zeros = |count, method| self.zeros(count, method);
        let counted = found.modules[side].map_or(0, |module| self.figures.counted_runs(module));
        match self.could_name(found, side) {
            true => (zeros(self.figures.timed_runs(), self.sampling), zeros(counted, Method::Counted)),
            false => (None, None),
        }
    }

    fn read_work(&self, found: &Match<'_>, side: usize, work: Work) -> Option<Series> {
        let Some(function) = found.functions[side] else {
            return self
                .zeros(self.figures.work_runs(work), Method::Counted)
                .filter(|_| self.could_name(found, side));
        };
        Some(Series::new(
            function.work(work)?,
            &function.work_in_each_run(work),
            self.figures.runs(),
            Method::Counted,
        ))
    }

    fn zeros(&self, count: u64, method: Method) -> Option<Series> {
        let runs = self.figures.runs();
        let values = vec![0; if runs <= KIND.kept_runs { count as usize } else { 0 }];
        (count > 0).then(|| Series::new(Summary::default().padded_to(count), &values, runs, method))
    }

    fn could_name(&self, found: &Match<'_>, side: usize) -> bool {
        let is_stripped = found.modules[side].is_some_and(|module| self.stripped.contains(module));
        !is_stripped
            && !found.functions[1 - side].is_some_and(|theirs| is_foreign(&theirs, &self.nameless_builds))
    }

    /// Whether it means something that this side has no trace of a function that `other` saw.
    fn would_have_seen(&self, found: &Match<'_>, side: usize, other: &Reader<'_>) -> bool {
        let (time, calls) = self.read(found, side);
        let theirs = found.functions[1 - side].map(|theirs| theirs.over_runs());
        let total_ns = theirs.and_then(|theirs| theirs.total_ns.or(theirs.self_ns)?.mean());
        let runs = self.figures.timed_runs().min(other.figures.timed_runs()) as f64;
        let telling_ns = TELLING_SAMPLES * self.period_ns.max(other.period_ns);
        let is_counted = calls.is_some() || self.read_work(found, side, Work::Fetches).is_some();
        is_counted || (time.is_some() && total_ns.is_some_and(|ns| ns > 0.0 && ns * runs >= telling_ns))
    }
}
