//! The self cost of each function, in every metric.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tallyprof_profile::metrics::{CALLS, INSTRUCTIONS, TOTAL_INSTRUCTIONS};
use tallyprof_profile::{Detail, Figures, Function, Method, Metric, MetricFigures, Placeholder};
use tallyprof_stats::Summary;

use crate::diff::figure::{Figure, Kind, LEAST_SHARE, Noise, Series, Side, Subject, TELLING_SAMPLES};
use crate::diff::matching::Match;
use crate::diff::sides::Sides;
use crate::naming::Naming;

pub(in crate::diff) static FUNCTIONS: Kind = Kind {
    name: "function",
    noun: "function",
    has_parts: true,
    weight_of_times: 6.0,
    is_ranked: true,
    kept_runs: 100,
};

pub(super) static GROUPS: Kind = Kind { name: "group", has_parts: false, weight_of_times: 2.0, ..FUNCTIONS };

/// `named` are the metrics that a gate watches.
pub(super) fn figures<'a>(both: &Sides<'a>, threshold: f64, named: &[String]) -> Vec<Figure<'a>> {
    let sides = both.figures;
    let is_named =
        |metric: &Metric| named.iter().any(|name| [&metric.label, &metric.self_field].contains(&name));
    let mut metrics: Vec<&Metric> = Vec::new();
    for metric in sides.iter().flat_map(|side| side.metrics()).filter(MetricFigures::is_measured) {
        let is_new = !metrics.iter().any(|known| known.agrees_with(&metric));
        metrics
            .extend((is_new && (!metric.is_on_request || is_named(&metric))).then(|| metric.declaration()));
    }
    let headings: Vec<_> = metrics.iter().map(|metric| heading(metric)).collect();
    let has_sites = |metric: &&Metric| {
        sides.iter().any(|side| side.metric(metric).is_some_and(|it| it.sites().next().is_some()))
    };
    let have_sites: Vec<_> = metrics.iter().map(has_sites).collect();
    let readers = [Reader::new(sides[0], sides[1], &metrics), Reader::new(sides[1], sides[0], &metrics)];
    let mut figures = Vec::new();
    for (index, found) in both.matches.iter().enumerate() {
        let Some(subject) = subject(found, &readers).map(|it| Subject { matches: vec![index], ..it }) else {
            continue;
        };
        for (position, (metric, heading)) in metrics.iter().zip(&headings).enumerate() {
            let sides = [0, 1].map(|side| readers[side].read(found, side, position));
            if sides.iter().flatten().any(|series| series.summary.sum() > 0) {
                let (field, heading) = (&metric.self_field, Rc::clone(heading));
                let figure = Figure::new(subject.clone(), field, metric, heading, sides);
                let label = match metric.adds_up() {
                    // Its sites say more.
                    true if have_sites[position] => field,
                    true => &metric.label,
                    false => &INSTRUCTIONS.label,
                };
                let is_off_cpu = figure.is_time() && (have_sites[position] || metric.is_on_request);
                figures.push(Figure { label, is_off_cpu, ..figure });
            }
        }
    }
    both.doubt_counts(&mut figures);
    mark_minor(sides, &mut figures, threshold);
    figures
}

/// Calls are no cost, and have no whole.
fn mark_minor(sides: [&Figures; 2], figures: &mut [Figure<'_>], threshold: f64) {
    let is_cost = |it: &MetricFigures<'_>| {
        it.method == Method::Exact && it.detail != Detail::Pairs && it.adds_up() && threshold > 0.0
    };
    for old in sides[0].metrics().into_iter().filter(is_cost) {
        let wholes =
            sides.map(|side| side.metric(&old).map_or(0.0, |it| it.sum() as f64 / it.runs().max(1) as f64));
        for figure in figures.iter_mut().filter(|figure| figure.metric == old.self_field) {
            figure.is_minor = figure
                .sides
                .iter()
                .zip(wholes)
                .all(|(it, whole)| it.as_ref().is_none_or(|it| it.mean() < LEAST_SHARE * whole));
        }
    }
}

/// The sums of functions between which code has moved. Their own figures are excused.
pub(super) fn of_groups<'a>(
    sides: &Sides<'a>,
    functions: &mut [Figure<'a>],
    threshold: f64,
) -> Vec<Figure<'a>> {
    let groups = sides
        .groups
        .iter()
        .enumerate()
        .flat_map(|(group, members)| members.iter().map(move |&it| (it, group)));
    let (group_of, mut members) = (FxHashMap::from_iter(groups), BTreeMap::<_, Vec<_>>::new());
    for figure in functions.iter_mut().filter(|figure| figure.metric != TOTAL_INSTRUCTIONS.self_field) {
        let group = group_of.get(&figure.subject.matches[0]).copied();
        group
            .into_iter()
            .zip([figure])
            .for_each(|(group, figure)| members.entry((group, figure.metric)).or_default().push(figure));
    }
    let mut sums = Vec::new();
    for ((group, metric), members) in members {
        let matches = &sides.groups[group];
        let sum = |side: usize| {
            let mut all = members.iter().map(|figure| figure.sides[side].clone());
            let sum = all.next()?.and_then(|first| all.try_fold(first, |sum, it| sum.plus(1.0, &it?)))?;
            // Only the calls that come from outside the group.
            let inner = (metric == CALLS.self_field).then(|| inner_calls(sides, matches, side) / sum.mean());
            inner.filter(|share| *share > 0.0).map_or(Some(sum.clone()), |share| sum.plus(-share, &sum))
        };
        let [Some(old), Some(new)] = [0, 1].map(sum) else { continue };
        let (host, others) = (sides.matches[matches[0]].function(), matches.len() - 1);
        let tag = match others {
            1 => format!(" with {}", sides.matches[matches[1]].function().name()),
            _ => format!(" with {others} others"),
        };
        let subject = Subject {
            name: host.name(),
            tag,
            module: host.module(),
            file: host.file(),
            only_in: None,
            matches: matches.clone(),
        };
        let heading = format!("{}, where code has moved", members[0].heading).into();
        sums.push(Figure { subject, heading, sides: [Some(old), Some(new)], ..members[0].clone() });
        members.into_iter().for_each(|figure| figure.is_excused = true);
    }
    mark_minor(sides.figures, &mut sums, threshold);
    sums
}

/// In a mean run.
fn inner_calls(sides: &Sides<'_>, group: &[usize], side: usize) -> f64 {
    let (calls, members) =
        (sides.figures[side].calls(), group.iter().filter_map(|&it| sides.matches[it].functions[side]));
    let count = |(caller, callee)| calls.between(caller, callee);
    members.clone().cartesian_product(members).map(count).sum::<u128>() as f64 / calls.runs().max(1) as f64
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
        matches: Vec::new(),
    };
    (!is_the_profilers(function)).then_some(subject)
}

pub(super) fn is_the_profilers(function: Function<'_>) -> bool {
    function.module().is_none()
        && [Placeholder::Overhead, Placeholder::Unsampled].iter().any(|it| it.name() == function.name())
}

/// What a cost is a small part of, given the metric's own sum in a mean run. Any time is small beside much CPU time.
pub(super) fn whole(figures: &Figures, metric: MetricFigures<'_>, own: f64) -> f64 {
    let cpu = figures.cpu();
    if metric.unit == cpu.unit { own.max(cpu.sum() as f64 / cpu.runs().max(1) as f64) } else { own }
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
            Noise::of(&it, it.period().unwrap_or(0.0), whole(figures, it, self_cost(it, figures.functions())))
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
        let zeros = vec![0; if runs <= FUNCTIONS.kept_runs { count.min(runs) as usize } else { 0 }];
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
            let theirs = other.metrics[position].map(|(theirs, _)| theirs);
            let costs = theirs.zip(found.functions[1 - side]).map(|(theirs, it)| theirs.over_runs(it));
            if ours.method == Method::Exact {
                // One that is left alone is seen only by the chance of a sample.
                return Some(!theirs.is_some_and(|it| it.is_measured()) || costs?.self_cost?.sum() > 0);
            }
            let (theirs, costs) = theirs.zip(costs)?;
            let (cost, runs) =
                (costs.total_cost.or(costs.self_cost)?.mean(), ours.runs().min(theirs.runs()) as f64);
            let period = [ours, theirs].iter().filter_map(MetricFigures::period).fold(0.0, f64::max);
            Some(cost > 0.0 && cost * runs >= TELLING_SAMPLES * period)
        };
        (0..self.metrics.len()).any(|position| is_telling(position) == Some(true))
    }
}
