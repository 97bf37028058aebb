//! Phases and counters: their figures, and the laws of their merge.

mod support;

use proptest::prelude::*;
use support::{merged, seeded};
use tallyprof_profile::metrics::CPU;
use tallyprof_profile::{
    CounterKind, CounterStats, Definition, MarkSource, Measure, Occurrence, Origin, PhaseStats, Profile,
    RunBuilder, RunId, Spread, ThreadCosts, WorkerSpans, WorkerTimes,
};
use tallyprof_stats::Merge;

const NAMES: [&str; 3] = ["a", "a/b", "c"];
const KINDS: [CounterKind; 4] =
    [CounterKind::Counter, CounterKind::Peak, CounterKind::Observation, CounterKind::Tag];

#[test]
fn an_idle_worker_changes_nothing_in_any_order() {
    let workers =
        [WorkerSpans::of_one(100..110, 10), WorkerSpans::of_one(150..160, 10), WorkerSpans::default()];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut spans = workers[order[0]].clone();
        order[1..].iter().for_each(|&worker| spans.merge(&workers[worker]));
        let worker_times = Some(WorkerTimes { workers: 2, busy_ns: 20, least_ns: 10, most_ns: 10 });
        assert_eq!(
            spans.occurrence(),
            Occurrence { span_ns: Some(60), covered_ns: Some(20), worker_times },
            "{order:?}"
        );
    }
}

#[test]
fn efficiency_and_imbalance_weigh_occurrences_by_their_time() {
    let mut stats = PhaseStats::default();
    for ends in [[40, 20], [10, 10]] {
        let mut spans = WorkerSpans::default();
        ends.into_iter().for_each(|end| spans.merge(&WorkerSpans::of_one(0..end, end)));
        stats.record(&spans.occurrence());
    }
    assert_eq!((stats.efficiency(), stats.imbalance()), (Some(80.0 / 100.0), Some(20.0 / 80.0)));
    assert_eq!((stats.quantile_ns(0.5), stats.quantile_ns(0.99)), (Some(10), Some(40)));
}

#[derive(Clone, Debug)]
struct Plan {
    is_watched: bool,
    /// Name, span.
    phases: Vec<(usize, u64)>,
    /// Name, kind, value.
    values: Vec<(usize, usize, u64)>,
    /// Phase, function, time.
    samples: Vec<(Option<usize>, usize, u64)>,
}

fn plans() -> impl Strategy<Value = Plan> {
    use prop::collection::vec;
    let amount = || prop_oneof![0..4u64, 0..1u64 << 56];
    let samples = vec((prop::option::of(0..3usize), 0..3usize, 1..1000u64), 0..6);
    (
        prop::bool::weighted(0.8),
        vec((0..3usize, amount()), 0..5),
        vec((0..3usize, 0..4usize, amount()), 0..6),
        samples,
    )
        .prop_map(|(is_watched, phases, values, samples)| match is_watched {
            true => Plan { is_watched, phases, values, samples },
            false => Plan { is_watched, phases: vec![], values: vec![], samples: vec![] },
        })
}

impl Plan {
    fn build(&self, origin: Origin) -> Profile {
        let (mut run, mut thread, source) =
            (RunBuilder::default(), ThreadCosts::default(), Some(MarkSource::Markers));
        if self.is_watched {
            run.watched_by(MarkSource::Markers);
            run.measured(&CPU);
        }
        for &(name, ns) in &self.phases {
            let mut stats = PhaseStats::default();
            stats.record(&WorkerSpans::of_one(0..ns, ns / 2).occurrence());
            run.phase(NAMES[name], &stats, source);
        }
        for &(name, kind, value) in &self.values {
            let mut stats = CounterStats::default();
            stats.values.record(value);
            stats.distribution.record(value);
            run.counter(NAMES[name], KINDS[kind], &stats, source);
        }
        for &(phase, function, ns) in &self.samples {
            let module = run.module("prog", "");
            let frames = [run.function(&Definition::physical(module, &support::name(function))).into()];
            run.sample(&mut thread, &CPU, &frames, ns);
            phase
                .into_iter()
                .for_each(|phase| run.sample_in_phase(&mut thread, NAMES[phase], &CPU, &frames, ns));
        }
        run.end_thread(thread, "prog", "prog", 1);
        run.finish(origin)
    }

    fn values_of(&self, kind: usize) -> impl Iterator<Item = u64> {
        self.values.iter().filter(move |it| (it.0, it.1) == (0, kind)).map(|it| it.2)
    }
}

fn sorted(mut values: Vec<u64>) -> Vec<u64> {
    values.sort_unstable();
    values
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_order_and_grouping_gives_the_same_bytes(plans in prop::collection::vec(plans(), 2..7), split: prop::sample::Index) {
        let origin = |index: usize| match index {
            0 | 2 | 5 => Origin::Rank { job: RunId(100), rank: index as u32 / 2, size: 3 },
            _ => Origin::Imported,
        };
        let profiles: Vec<_> = plans.iter().enumerate().map(|(index, plan)| plan.build(origin(index))).collect();
        let (left, right) = profiles.split_at(split.index(profiles.len()));
        let stored = Profile::from_bytes(&merged(right.iter().rev()).to_bytes()).unwrap();
        prop_assert_eq!(merged([&stored, &merged(left)]).to_bytes(), merged(&profiles).to_bytes());
    }

    #[test]
    fn a_watched_run_counts_as_zero_for_a_sum_and_not_at_all_for_a_peak(plans in prop::collection::vec(plans(), 1..6)) {
        let figures = merged(&Vec::from_iter(plans.iter().map(|plan| plan.build(Origin::Imported)))).into_figures();
        let watched = || plans.iter().filter(|plan| plan.is_watched);
        let is_seen = plans.iter().any(|plan| plan.values_of(0).next().is_some());
        let totals = watched().filter(|_| is_seen).map(|plan| plan.values_of(0).sum()).collect();
        let peaks = watched().filter_map(|plan| plan.values_of(1).max()).collect();
        for (measure, expected) in [(Measure::Total, sorted(totals)), (Measure::Peak, sorted(peaks))] {
            let found = figures.per_run("a", measure).map(|it| (it.summary, sorted(it.values)));
            prop_assert_eq!(found.unwrap_or_default(), (expected.iter().copied().collect(), expected));
        }
    }

    #[test]
    fn ranks_add_up_unless_one_was_not_watched(plans in prop::collection::vec(plans(), 2..5)) {
        let mut job = Profile::default();
        plans.iter().for_each(|plan| job.add_rank(&plan.build(Origin::Imported)).unwrap());
        let figures = job.into_figures();
        let all = |kind| plans.iter().flat_map(move |plan| plan.values_of(kind)).filter(|_| plans.iter().all(|it| it.is_watched));
        let found = |measure| figures.per_run("a", measure).map(|it| it.values);
        prop_assert_eq!(found(Measure::Total), all(0).reduce(|sum, value| sum + value).map(|sum| vec![sum]));
        prop_assert_eq!(found(Measure::Peak), all(1).max().map(|peak| vec![peak]));
    }

    #[test]
    fn a_phase_keeps_exactly_its_own_samples(plans in prop::collection::vec(plans(), 1..5)) {
        let profile = merged(&Vec::from_iter(plans.iter().map(|plan| plan.build(Origin::Imported))));
        let figures = Profile::from_bytes(&profile.to_bytes()).unwrap().into_figures().in_phase("c");
        let in_phase = |plan: &Plan| plan.samples.iter().filter(|it| (it.0, it.1) == (Some(2), 0)).map(|it| it.2).sum();
        let expected = sorted(plans.iter().filter(|plan| plan.is_watched).map(in_phase).collect());
        let function = figures.functions().find(|function| function.name() == "f0");
        prop_assert_eq!(function.is_some(), expected.iter().any(|&ns| ns > 0));
        if let Some(function) = function {
            prop_assert_eq!(figures.cpu().over_runs(function).self_cost, Spread::of(expected.iter().copied().collect()));
            prop_assert_eq!(sorted(figures.cpu().each_run(function)), expected);
            prop_assert_eq!((figures.calls().over_runs(function).self_cost, figures.calls().over_threads(function).self_cost), (None, None));
        }
    }
}

#[test]
fn a_total_beyond_64_bits_is_pointed_out() {
    let plan =
        Plan { is_watched: true, phases: vec![], values: vec![(0, 0, u64::MAX - 1); 2], samples: vec![] };
    let figures = plan.build(Origin::Imported).into_figures();
    assert!(matches!(figures.warnings(), [only] if only.contains("total of 'a' does not fit 64 bits")));
}
