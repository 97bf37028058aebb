//! The self cost of each function, in every metric.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::FxHashSet;
use tallyprof_profile::{Figures, Function, Method, Metric, MetricFigures, Placeholder};
use tallyprof_stats::Summary;

use super::matching::{self, Match};
use crate::diff::figure::{Figure, Kind, LEAST_SHARE, Noise, Series, Side, Subject};
use crate::naming::Naming;

pub(super) const KIND: Kind = Kind {
    name: "function",
    noun: "function",
    figures,
    has_parts: true,
    weight_of_times: 6.0,
    is_ranked: true,
    kept_runs: 100,
};

/// By chance, this many samples all fall on one side about one time in 2,000.
const TELLING_SAMPLES: f64 = 12.0;

fn figures(sides: [&Figures; 2]) -> Vec<Figure<'_>> {
    let mut metrics: Vec<&Metric> = Vec::new();
    for metric in sides.iter().flat_map(|side| side.metrics()).filter(MetricFigures::is_measured) {
        let is_new = !metrics.iter().any(|known| known.agrees_with(&metric));
        metrics.extend(is_new.then(|| metric.declaration()));
    }
    let headings: Vec<_> = metrics.iter().map(|metric| heading(metric)).collect();
    let readers = [Reader::new(sides[0], sides[1], &metrics), Reader::new(sides[1], sides[0], &metrics)];
    let mut figures = Vec::new();
    for found in matching::matches(sides) {
        let Some(subject) = subject(&found, &readers) else { continue };
        for (position, (metric, heading)) in metrics.iter().zip(&headings).enumerate() {
            let sides = [0, 1].map(|side| readers[side].read(&found, side, position));
            if sides.iter().flatten().any(|series| series.summary.sum() > 0) {
                let (field, heading) = (&metric.self_field, Rc::clone(heading));
                let figure = Figure::new(subject.clone(), field, metric, heading, sides);
                figures.push(Figure { label: &metric.label, ..figure });
            }
        }
    }
    figures
}

/// `Self time`, `Calls`.
fn heading(metric: &Metric) -> Rc<str> {
    let mut words = metric.self_field.replace("_ns", " time").replace('_', " ");
    words.get_mut(..1).map(str::make_ascii_uppercase);
    words.into()
}

/// By its new name if it has one. `None` for the profiler's own time, and for what it missed, which say
/// more of it than of the program.
fn subject<'a>(found: &Match<'a>, readers: &[Reader<'a>; 2]) -> Option<Subject<'a>> {
    let ran = |side: Side| found.functions[side as usize].filter(|&it| readers[side as usize].has_run(it));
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

/// In a mean run.
fn self_cost<'a>(metric: MetricFigures<'_>, functions: impl Iterator<Item = Function<'a>>) -> f64 {
    functions.filter_map(|function| Some(metric.over_runs(function).self_cost?.mean())).sum()
}

fn nameless_builds(figures: &Figures) -> FxHashSet<&str> {
    figures.functions().filter_map(|function| function.only_build()).collect()
}

/// Nameless code matches only that of the same build, and not that build's names.
fn is_foreign(function: &Function<'_>, other_builds: &FxHashSet<&str>) -> bool {
    function.only_build().is_some_and(|build| !other_builds.contains(build))
}

/// The modules in which code that `other` cannot match has much of what was sampled, or is most of what was counted.
pub(in crate::diff) fn stripped_modules<'a>(figures: &'a Figures, other: &Figures) -> BTreeSet<&'a str> {
    let (builds, metrics) = (nameless_builds(other), figures.metrics());
    let foreign = || figures.functions().filter(|function| is_foreign(function, &builds));
    let mut modules: BTreeSet<_> = foreign().filter_map(|function| function.module()).collect();
    modules.retain(|&module| {
        let is_inside = |function: &Function<'_>| function.module() == Some(module);
        metrics.iter().any(|&metric| {
            let cost = self_cost(metric, foreign().filter(is_inside));
            let has_cost = |it: &Function<'_>| is_inside(it) && self_cost(metric, [*it].into_iter()) > 0.0;
            match metric.method {
                Method::Exact => {
                    2 * foreign().filter(has_cost).count() > figures.functions().filter(has_cost).count()
                }
                _ => cost > 0.0 && cost >= LEAST_SHARE * self_cost(metric, figures.functions()),
            }
        })
    });
    modules
}

/// Reads one side's figures of a function, which that side may never have seen.
struct Reader<'a> {
    figures: &'a Figures,
    naming: Naming<'a>,
    /// For each metric of either side.
    metrics: Vec<Option<(MetricFigures<'a>, Noise)>>,
    /// The modules in which a function that was not seen may be among the nameless code.
    stripped: BTreeSet<&'a str>,
    nameless_builds: FxHashSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn new(figures: &'a Figures, other: &Figures, metrics: &[&Metric]) -> Self {
        let noise = |it: MetricFigures<'_>| {
            Noise::of(&it, it.period().unwrap_or(0.0), self_cost(it, figures.functions()))
        };
        let metrics = metrics.iter().map(|metric| figures.metric(metric).map(|it| (it, noise(it)))).collect();
        let (stripped, nameless_builds) = (stripped_modules(figures, other), nameless_builds(figures));
        Reader { figures, naming: Naming::new(figures), metrics, stripped, nameless_builds }
    }

    fn has_run(&self, function: Function<'_>) -> bool {
        let costs = self.metrics.iter().flatten().map(|(metric, _)| metric.over_runs(function));
        costs.flat_map(|costs| [costs.self_cost, costs.total_cost]).flatten().any(|cost| cost.sum() > 0)
    }

    fn read(&self, found: &Match<'_>, side: usize, metric: usize) -> Option<Series> {
        let (runs, (metric, noise)) = (self.figures.runs(), self.metrics[metric]?);
        if let Some(function) = found.functions[side] {
            let summary = metric.over_runs(function).self_cost?.summary()?;
            return Some(Series::new(summary, &metric.each_run(function), runs, noise));
        }
        let count = Some(metric.runs_in(found.modules[side]))
            .filter(|&count| count > 0 && self.could_name(found, side))?;
        let zeros = vec![0; if runs <= KIND.kept_runs { count.min(runs) as usize } else { 0 }];
        Some(Series::new(Summary::default().padded_to(count), &zeros, runs, noise))
    }

    fn could_name(&self, found: &Match<'_>, side: usize) -> bool {
        let is_stripped = found.modules[side].is_some_and(|module| self.stripped.contains(module));
        !is_stripped
            && !found.functions[1 - side].is_some_and(|theirs| is_foreign(&theirs, &self.nameless_builds))
    }

    /// Whether it means something that this side has no trace of a function that `other` saw.
    fn would_have_seen(&self, found: &Match<'_>, side: usize, other: &Reader<'_>) -> bool {
        let is_telling = |position: usize| {
            let (ours, _) = self.metrics[position].filter(|_| self.read(found, side, position).is_some())?;
            if ours.method == Method::Exact {
                return Some(true);
            }
            let (theirs, _) = other.metrics[position]?;
            let costs = theirs.over_runs(found.functions[1 - side]?);
            let (cost, runs) =
                (costs.total_cost.or(costs.self_cost)?.mean(), ours.runs().min(theirs.runs()) as f64);
            let period = [ours, theirs].iter().filter_map(MetricFigures::period).fold(0.0, f64::max);
            Some(cost > 0.0 && cost * runs >= TELLING_SAMPLES * period)
        };
        (0..self.metrics.len()).any(|position| is_telling(position) == Some(true))
    }
}
