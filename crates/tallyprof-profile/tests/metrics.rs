//! Any set of metrics, in any tasks: the laws of merging, and figures that are worked out without the model.

mod support;

use proptest::prelude::*;
use support::{FUNCTIONS, merged, name, seeded};
use tallyprof_profile::{
    BaseUnit, Definition, Detail, Figures, MergeError, Method, Metric, Origin, Profile, RunBuilder, RunId,
    Spread, Task, ThreadCosts,
};
use tallyprof_stats::Summary;

const METRICS: usize = 8;
const THREADS: [(&str, &str); 4] =
    [("sh", "sh"), ("prog", "io"), ("prog", "worker-1"), ("prog", "worker-22")];

/// Runs may differ in all that does not change what the values mean.
fn metric(index: usize, variety: u8) -> Metric {
    let detail = [Detail::Stacks, Detail::Totals, Detail::Functions, Detail::Pairs][index % 4];
    let unit = [BaseUnit::Count, BaseUnit::Nanoseconds, BaseUnit::Bytes][index % 3];
    let method = [Method::Sampled, Method::Measured, Method::Exact][usize::from(variety % 3)];
    let declared = Metric::new(&format!("m{index}"), unit, detail, method);
    Metric { is_peak: index > 5, order: variety % 2, period: (variety % 5).into(), ..declared }
}

#[derive(Clone, Debug)]
struct Event {
    metric: usize,
    thread: usize,
    stack: Vec<usize>,
    amount: u64,
}

#[derive(Clone, Debug)]
struct Run {
    /// The metrics in the order of their declaration, with the two modules that each is measured in.
    metrics: Vec<(usize, [bool; 2])>,
    events: Vec<Event>,
    has_names: bool,
    variety: u8,
}

fn runs() -> impl Strategy<Value = Run> {
    use prop::collection::vec;
    let metrics = prop::sample::subsequence(Vec::from_iter(0..METRICS), 0..=METRICS).prop_shuffle();
    let event = (0..METRICS, 0..THREADS.len(), vec(0..FUNCTIONS, 1..4), prop_oneof![0..3u64, 0..1u64 << 52]);
    let event = event.prop_map(|(metric, thread, stack, amount)| Event { metric, thread, stack, amount });
    (metrics, any::<[[bool; 2]; METRICS]>(), vec(event, 0..16), prop::bool::weighted(0.9), any::<u8>())
        .prop_map(|(metrics, modules, mut events, has_names, variety)| {
            events.retain(|event| metrics.contains(&event.metric));
            Run { metrics: metrics.into_iter().zip(modules).collect(), events, has_names, variety }
        })
}

impl Run {
    fn build(&self, origin: Origin) -> Profile {
        let (mut run, mut threads) = (RunBuilder::default(), THREADS.map(|_| ThreadCosts::default()));
        let modules = ["prog", "lib.so"]
            .map(|name| run.module(name, &format!("build{}", self.variety % 2 * u8::from(name != "prog"))));
        for &(index, measured) in &self.metrics {
            let metric = metric(index, self.variety);
            run.run_metric(&metric, self.variety.into());
            match metric.detail {
                Detail::Stacks => run.measured(&metric),
                _ => modules
                    .into_iter()
                    .zip(measured)
                    .for_each(|(module, it)| run.measured_in(&metric, module, it)),
            }
        }
        for Event { metric: index, thread, stack, amount } in &self.events {
            let ids: Vec<_> = stack
                .iter()
                .map(|&it| run.function(&Definition::physical(modules[it % 2], &name(it))))
                .collect();
            let (metric, thread, leaf) =
                (metric(*index, self.variety), &mut threads[*thread], ids[ids.len() - 1]);
            match metric.detail {
                Detail::Stacks => {
                    run.sample(thread, &metric, &Vec::from_iter(ids.iter().map(|&it| it.into())), *amount)
                }
                Detail::Pairs => run.count_pair(thread, &metric, (ids[0], leaf), *amount),
                _ => run.count(thread, &metric, leaf, *amount),
            }
            for (_, &id) in ids
                .iter()
                .enumerate()
                .filter(|&(at, id)| metric.detail == Detail::Totals && !ids[..at].contains(id))
            {
                run.count_total(thread, &metric, id, *amount);
            }
        }
        for ((thread, (process, name)), number) in threads.into_iter().zip(THREADS).zip(1..) {
            if self.has_names {
                run.end_thread(thread, process, name, number)
            } else {
                run.end_all_threads(thread)
            }
        }
        run.finish(origin)
    }

    /// Self and total cost in these threads.
    fn costs(&self, index: usize, function: usize, threads: &[usize]) -> Option<[u64; 2]> {
        let (_, modules) = self.metrics.iter().find(|it| it.0 == index)?;
        let events = || self.events.iter().filter(|it| it.metric == index && threads.contains(&it.thread));
        let own = events().filter(|it| it.stack.last() == Some(&function)).map(|it| it.amount).sum();
        let total = events().filter(|it| it.stack.contains(&function)).map(|it| it.amount).sum();
        (index.is_multiple_of(4) || modules[function % 2]).then_some([own, total])
    }
}

const ALL_THREADS: [usize; 4] = [0, 1, 2, 3];

fn read(profile: &Profile) -> Figures {
    Profile::from_bytes(&profile.to_bytes()).unwrap().into_figures()
}

fn of_runs(runs: &[Run]) -> Figures {
    read(&merged(&Vec::from_iter(runs.iter().map(|run| run.build(Origin::Imported)))))
}

/// `expected` gives the costs of a metric and a function in each run that measured them.
fn check(figures: &Figures, has_spreads: bool, expected: impl Fn(usize, usize) -> Vec<[u64; 2]>) {
    for (index, function) in
        (0..METRICS).flat_map(|index| (0..FUNCTIONS).map(move |function| (index, function)))
    {
        let (declared, expected) = (metric(index, 0), expected(index, function));
        let found = figures.functions().find(|it| it.name() == name(function)).zip(figures.metric(&declared));
        let Some((function, metric)) = found else {
            assert!(expected.iter().all(|costs| costs[0] == 0 && (costs[1] == 0 || !declared.has_totals())));
            continue;
        };
        let spread = |part: usize| {
            let summary: Summary = expected.iter().map(|costs| costs[part]).collect();
            let sum = Spread::Sum { count: summary.count(), sum: summary.sum() };
            Spread::of(summary).map(|whole| if has_spreads { whole } else { sum })
        };
        let costs = metric.over_runs(function);
        assert_eq!(
            (costs.self_cost, costs.total_cost),
            (spread(0), spread(1).filter(|_| declared.has_totals()))
        );
        if has_spreads {
            assert_eq!(Spread::of(metric.each_run(function).into_iter().collect()), costs.self_cost);
        }
    }
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn any_order_and_grouping_gives_the_same_bytes(runs in prop::collection::vec(runs(), 1..8), choices: [prop::sample::Index; 14]) {
        let origin = |index: u32| match index % 3 {
            0 => Origin::Imported,
            job => Origin::Rank { job: RunId(job.into()), rank: index / 3, size: 1 + job },
        };
        let mut profiles: Vec<_> = runs.iter().zip(0..).map(|(run, index)| run.build(origin(index))).collect();
        let in_order = merged(&profiles).to_bytes();
        for pair in choices.chunks(2).take(profiles.len() - 1) {
            let taken = profiles.swap_remove(pair[0].index(profiles.len()));
            pair[1].get_mut(&mut profiles).merge(&Profile::from_bytes(&taken.to_bytes()).unwrap()).unwrap();
        }
        prop_assert_eq!(merged([&Profile::default(), &profiles[0]]).to_bytes(), in_order);
    }

    #[test]
    fn a_cost_is_over_the_runs_that_measured_it(runs in prop::collection::vec(runs(), 1..6)) {
        check(&of_runs(&runs), true, |metric, function| runs.iter().filter_map(|run| run.costs(metric, function, &ALL_THREADS)).collect());
    }

    #[test]
    fn a_job_has_a_cost_only_if_all_its_ranks_do(ranks in prop::collection::vec(runs(), 1..4)) {
        let origin = |rank| Origin::Rank { job: RunId(1), rank, size: ranks.len() as u32 };
        let figures = read(&merged(&Vec::from_iter(ranks.iter().zip(0..).map(|(run, rank)| run.build(origin(rank))))));
        check(&figures, true, |metric, function| {
            let mut costs = ranks.iter().map(|rank| rank.costs(metric, function, &ALL_THREADS));
            Vec::from_iter(costs.try_fold([0; 2], |sum, costs| Some([sum[0] + costs?[0], sum[1] + costs?[1]])))
        });
        for found in figures.run_metrics() {
            let values = ranks.iter().map(|rank| u64::from(rank.variety));
            prop_assert_eq!(found.values, [if found.metric.is_peak { values.max().unwrap() } else { values.sum() }]);
        }
    }

    #[test]
    fn chosen_tasks_keep_exactly_their_own_costs(runs in prop::collection::vec(runs(), 1..5), is_worker: bool) {
        let figures = of_runs(&runs).in_tasks(|task| if is_worker { task.thread == "worker-#" } else { task.process == "prog" }).unwrap();
        let (threads, named) = (&ALL_THREADS[1 + usize::from(is_worker)..], || runs.iter().filter(|run| run.has_names));
        check(&figures, true, |metric, function| named().filter_map(|run| run.costs(metric, function, threads)).collect());
        for metric in figures.metrics().into_iter().filter(|metric| metric.detail == Detail::Stacks) {
            prop_assert_eq!(metric.stacks().iter().map(|stack| stack.self_cost).sum::<u128>(), metric.sum());
            prop_assert_eq!(metric.lines().map(|line| line.self_cost).sum::<u128>(), metric.sum());
            prop_assert_eq!(figures.tasks().filter_map(|(task, _)| Some(metric.of_task(task)?.sum())).sum::<u128>(), metric.sum());
        }
    }
}

#[test]
fn past_the_kept_runs_chosen_tasks_have_sums_and_no_deviations() {
    let mut runner = proptest::test_runner::TestRunner::new(seeded(1));
    let run = |_| Run {
        has_names: true,
        ..proptest::strategy::ValueTree::current(&runs().new_tree(&mut runner).unwrap())
    };
    let mut runs: Vec<_> = (0..101).map(run).collect();
    let workers = |runs: &[Run]| of_runs(runs).in_tasks(|task| task.thread == "worker-#");
    check(&workers(&runs).unwrap(), false, |metric, function| {
        runs.iter().filter_map(|run| run.costs(metric, function, &[2, 3])).collect()
    });
    runs.push(Run { metrics: vec![(0, [true; 2])], events: vec![], has_names: false, variety: 0 });
    assert!(workers(&runs).is_err());
}

#[test]
fn metrics_of_one_name_and_two_units_are_not_added_up() {
    let [mut bytes, count] = [BaseUnit::Bytes, BaseUnit::Count].map(|unit| {
        let mut run = RunBuilder::default();
        run.measured(&Metric::new("space", unit, Detail::Stacks, Method::Sampled));
        run.finish(Origin::Imported)
    });
    let before = bytes.to_bytes();
    assert_eq!(
        (bytes.merge(&count), bytes.to_bytes()),
        (Err(MergeError::OtherMetric("space".into())), before)
    );
}

#[test]
fn the_names_of_tasks_are_bounded() {
    let threads = ["pool-1-thread-20", "x264", "gc"].map(|thread| Task::new("x264", thread).thread);
    assert_eq!(threads, ["pool-#-thread-#", "x264", "gc"]);
    let mut run = RunBuilder::default();
    (0..1500)
        .for_each(|number| run.end_thread(ThreadCosts::default(), &format!("p{number}"), "main", number));
    let figures = run.finish(Origin::Imported).into_figures();
    let other = figures.tasks().find(|(task, _)| task.process == "[other]").and_then(|(_, threads)| threads);
    assert_eq!((figures.tasks().count(), other.map(|it| it.sum())), (1001, Some(500)));
}
